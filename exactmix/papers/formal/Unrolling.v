(** The remarks on DBMs: a DBM is the RBM of its block matrix, and that matrix's norms are the largest
    total weights on one unit. *)
From Coq Require Import FunctionalExtensionality.
From Formal Require Export Spins Models.

Lemma even_S k : Nat.even (S k) = negb (Nat.even k).
Proof. now rewrite Nat.even_succ, Nat.negb_even. Qed.

(** * The layers of one parity tile their side *)

Section Places.
  Variables (size : nat -> nat) (W : nat -> nat -> nat -> R) (bias : nat -> nat -> R).
  Notation start := (start size).

  (** The number of units in v, if [even], or in h. *)
  Definition side (depth : nat) (even : bool) := (if even then visible else hidden) (dbm depth size W bias).

  Lemma side_0 even : side 0 even = if even then size O else O.
  Proof. now destruct even. Qed.

  Lemma side_S depth even :
    if Bool.eqb (Nat.even (S depth)) even
    then side depth even = start (S depth) /\ side (S depth) even = (start (S depth) + size (S depth))%nat
    else side (S depth) even = side depth even.
  Proof.
    destruct even; unfold side, visible, hidden, dbm, sides;
      rewrite even_S, !(Nat.add_comm _ 2), !(Nat.add_comm _ 1);
      now destruct (Nat.even depth).
  Qed.

  Lemma sum_by_layers depth even f : sum (range (side depth even)) f = sum (range (S depth)) (fun k =>
    if Bool.eqb (Nat.even k) even then sum (range (size k)) (fun i => f (start k + i)%nat) else 0).
  Proof.
    induction depth as [| depth IH]; [rewrite side_0; destruct even; symmetry; apply Rplus_0_r |].
    rewrite (sum_range_last (S depth)), <- IH. pose proof (side_S depth even) as grows.
    destruct (Bool.eqb _ even); [destruct grows as (-> & ->); apply sum_range_plus | rewrite grows; ring].
  Qed.

  Lemma unit_at depth even p : (p < side depth even)%nat ->
    exists k i, (k <= depth /\ i < size k /\ p = start k + i)%nat /\ Nat.even k = even.
  Proof.
    induction depth as [| depth IH]; intros inside.
    - rewrite side_0 in inside. destruct even; [now exists O, p | lia].
    - destruct (le_lt_dec (side depth even) p) as [new | (k & i & ? & ?)%IH];
        [| exists k, i; split; [lia | assumption]].
      pose proof (side_S depth even) as grows. destruct (Bool.eqb_spec (Nat.even (S depth)) even); [| lia].
      exists (S depth), (p - start (S depth))%nat. split; [lia | assumption].
  Qed.

  Lemma earlier_layer k l : (k < l)%nat -> Nat.even k = Nat.even l -> (start k + size k <= start l)%nat.
  Proof.
    intros earlier parity. destruct l as [| depth]; [lia |]. pose proof (side_S depth (Nat.even k)) as grows.
    rewrite <- parity, Bool.eqb_reflx in grows. rewrite <- (proj1 grows). apply (layer_fits size W bias). lia.
  Qed.

  Lemma same_place k i l j : (i < size k)%nat -> (j < size l)%nat -> Nat.even k = Nat.even l ->
    (start k + i = start l + j)%nat -> k = l /\ i = j.
  Proof.
    intros in_k in_l parity same. pose proof (earlier_layer k l). pose proof (earlier_layer l k).
    destruct (Nat.lt_total k l) as [| [-> |]]; pose proof (eq_sym parity); intuition lia.
  Qed.

  Variable depth : nat.
  Notation M := (dbm depth size W bias).

  Lemma gather_at f k i : (k <= depth)%nat -> (i < size k)%nat ->
    gather depth size (Nat.even k) f (start k + i) = f k i.
  Proof.
    intros layer inside. unfold gather. rewrite (sum_single _ _ k), (sum_single _ _ i); try lia.
    - rewrite indicator_yes by auto. ring.
    - intros j _ other. rewrite indicator_no by lia. ring.
    - intros l _ other. apply sum_zero; intros j ?%in_range. rewrite indicator_no; [ring |].
      intros (parity & same). now apply same_place in same.
  Qed.

  (** * A row or column of the block matrix lists one unit's neighbours *)

  (** The weight between place p of one side and place q of the other. *)
  Definition block (even : bool) (p q : nat) := if even then weights M p q else weights M q p.

  (** Edge (e, x, y) joins unit x of layer e to unit y of the next. *)
  Lemma block_by_edges k i l j : (i < size k)%nat -> (j < size l)%nat -> Nat.even l = negb (Nat.even k) ->
    block (Nat.even k) (start k + i) (start l + j) = over_edges depth size (fun e x y =>
      indicator (e = k /\ x = i /\ S e = l /\ y = j \/ e = l /\ x = j /\ S e = k /\ y = i) * W e x y).
  Proof.
    intros in_k in_l opposite. unfold block. destruct (Nat.even k) eqn:parity; cbn [weights dbm entry];
      apply sum_ext; intros e _; apply sum_ext; intros x in_e%in_range; apply sum_ext; intros y in_next%in_range;
      f_equal; apply indicator_iff; pose proof (even_S e) as next; unfold sides; cbn [negb] in opposite.
    all: split; [| intros [(-> & -> & <- & ->) | (-> & -> & <- & ->)]; now rewrite ?parity, ?opposite].
    all: destruct (Nat.even e) eqn:own; cbn [negb] in next; intros (first & second)%pair_equal_spec.
    all: apply same_place in first, second; (assumption || congruence || tauto).
  Qed.

  Lemma one_edge (P : nat -> nat -> nat -> Prop) k i j :
    (k < depth)%nat -> (i < size k)%nat -> (j < size (S k))%nat ->
    (forall e x y, P e x y <-> e = k /\ x = i /\ y = j) ->
    over_edges depth size (fun e x y => indicator (P e x y) * W e x y) = W k i j.
  Proof.
    intros layer lower upper only. unfold over_edges.
    rewrite (sum_single _ _ k), (sum_single _ _ i), (sum_single _ _ j), indicator_yes; try assumption;
      [ring | now apply only | ..]; intros; repeat (apply sum_zero; intros);
      rewrite indicator_no by (rewrite only; tauto); ring.
  Qed.

  Lemma block_entry k i l j : (k <= depth)%nat -> (l <= depth)%nat -> (i < size k)%nat -> (j < size l)%nat ->
    Nat.even l = negb (Nat.even k) ->
    block (Nat.even k) (start k + i) (start l + j)
    = if k =? S l then W l j i else if l =? S k then W k i j else 0.
  Proof.
    intros. rewrite block_by_edges by assumption.
    destruct (Nat.eqb_spec k (S l)) as [-> |]; [apply one_edge; intros; lia |].
    destruct (Nat.eqb_spec l (S k)) as [-> |]; [apply one_edge; intros; lia |].
    do 3 (apply sum_zero; intros). rewrite indicator_no by lia. ring.
  Qed.

  Lemma sum_over_row k i (f : R -> nat -> R) : (k <= depth)%nat -> (i < size k)%nat -> (forall q, f 0 q = 0) ->
    sum (range (side depth (negb (Nat.even k)))) (fun q => f (block (Nat.even k) (start k + i) q) q)
    = over_neighbours depth size W k i (fun w l j => f w (start l + j)%nat).
  Proof.
    intros layer inside zero. rewrite sum_by_layers.
    transitivity (sum (range (S depth)) (fun l =>
      (if k =? S l then sum (range (size l)) (fun j => f (W l j i) (start l + j)%nat) else 0)
      + (if l =? S k then sum (range (size l)) (fun j => f (W k i j) (start l + j)%nat) else 0))).
    - apply sum_ext; intros l ?%in_range. destruct (Bool.eqb_spec (Nat.even l) (negb (Nat.even k))) as [| same].
      + erewrite sum_ext by (intros j ?%in_range; rewrite block_entry by (assumption || lia); reflexivity).
        destruct (Nat.eqb_spec k (S l)), (Nat.eqb_spec l (S k)); try lia;
          [ring .. | rewrite sum_zero by auto; ring].
      + destruct (Nat.eqb_spec k (S l)) as [-> |]; [now rewrite even_S, Bool.negb_involutive in same |].
        destruct (Nat.eqb_spec l (S k)) as [-> |]; [now rewrite even_S in same | ring].
    - rewrite sum_plus. unfold over_neighbours. f_equal.
      + destruct k as [| k]; [now apply sum_zero |]. rewrite (sum_single _ _ k), Nat.eqb_refl; [easy | lia |].
        intros l _ other. destruct (Nat.eqb_spec (S k) (S l)); [lia | reflexivity].
      + destruct (Nat.ltb_spec k depth);
          [rewrite (sum_single _ _ (S k)), Nat.eqb_refl; [easy | lia |] | apply sum_zero];
          intros l; rewrite ?in_range; intros; destruct (Nat.eqb_spec l (S k)); (lia || reflexivity).
  Qed.

  (** * Norms *)

  Lemma largest_row even parity : Nat.even parity = negb even ->
    largest (range (side depth even)) (fun p =>
    sum (range (side depth (negb even))) (fun q => Rabs (block even p q)))
    = largest_load depth size W parity.
  Proof.
    intros opposite. unfold largest_load. rewrite opposite.
    pose proof (fun k i layer inside => sum_over_row k i (fun w _ => Rabs w) layer inside (fun _ => Rabs_R0))
      as load.
    apply Rle_antisym; (apply largest_le; [apply largest_nonneg |]).
    - intros p (k & i & (layer & inside & ->) & <-)%in_range%unit_at.
      eapply Rle_trans; [| apply largest_ge with (x := k), in_range; lia]. cbv beta.
      rewrite even_S, Bool.eqb_reflx, load by assumption.
      now apply (largest_ge _ (fun i => over_neighbours depth size W k i _)), in_range.
    - intros k layer%in_range. rewrite even_S.
      destruct (Bool.eqb_spec (negb (Nat.even k)) (negb even)) as [same |]; [| apply largest_nonneg].
      replace even with (Nat.even k) by now destruct even, (Nat.even k).
      apply largest_le; [apply largest_nonneg |]. intros i inside. rewrite <- load by (lia || now apply in_range).
      apply (largest_ge _ (fun p => sum _ (fun q => Rabs (block _ p q)))).
      apply (unit_fits size W bias depth) in inside; [| lia]. now destruct (Nat.even k).
  Qed.

  (** * Energies and conditionals *)

  Lemma gathered_biases even u : sum (range (side depth even)) (fun p => gather depth size even bias p * bit u p)
    = sum (range (S depth)) (fun k =>
      if Bool.eqb (Nat.even k) even then sum (range (size k)) (fun i => bias k i * bit u (start k + i)) else 0).
  Proof.
    rewrite sum_by_layers. apply sum_ext; intros k ?%in_range.
    destruct (Bool.eqb_spec (Nat.even k) even) as [<- |]; [| easy].
    apply sum_ext; intros i ?%in_range. now rewrite gather_at by lia.
  Qed.

  Theorem dbm_unrolls : M = unrolled depth size W bias.
  Proof.
    apply (f_equal (Model 2 (weights M))). extensionality v. extensionality h.
    rewrite (edges_make_the_block_matrix size W bias). f_equal.
    rewrite (gathered_biases true v : sum (range (visible M)) _ = _),
      (gathered_biases false h : sum (range (hidden M)) _ = _).
    rewrite <- sum_plus. apply sum_ext; intros k _. unfold deep_unit. destruct (Nat.even k); cbn [Bool.eqb]; ring.
  Qed.

  Lemma gathered_inputs even v h p : (p < side depth even)%nat ->
    gather depth size even
    (fun k i => bias k i + over_neighbours depth size W k i (fun w l j => w * deep_unit size v h l j)) p
    = gather depth size even bias p
      + sum (range (side depth (negb even))) (fun q => block even p q * bit (if even then h else v) q).
  Proof.
    intros (k & i & (layer & inside & ->) & <-)%unit_at.
    rewrite !gather_at, (sum_over_row k i (fun w q => w * bit _ q)) by (assumption || (intros; ring)).
    unfold over_neighbours, deep_unit. do 2 f_equal.
    - destruct k as [| l]; [| rewrite even_S; destruct (Nat.even l)]; reflexivity.
    - rewrite even_S. now destruct (Nat.even k).
  Qed.
End Places.

Corollary dbm_is_rbm M : is_dbm M -> is_rbm M.
Proof.
  intros deep. destruct (dbm_pairwise M deep) as [_ some_visible some_hidden _].
  destruct deep as (depth & size & W & bias & _ & ->). do 5 eexists. split; [| apply dbm_unrolls]. auto.
Qed.

Theorem remark_dbm_unrolling M depth size w bias : M = dbm depth size w bias ->
  every2 eq (energies M) (energies (unrolled depth size w bias))
  /\ every2 eq (stacked_logits depth size w bias) (log_odds (unrolled depth size w bias)).
Proof.
  intros ->. split; [now rewrite <- dbm_unrolls | repeat split].
  intros p s inside ((v, h) & _ & entries)%table_column. unfold stacked_logits, log_odds, unit_table in *.
  rewrite !entries. cbn [rows table] in inside. set (M := dbm depth size w bias) in *.
  change (visible (unrolled _ _ _ _)) with (visible M). unfold unrolled. fold M.
  destruct (Nat.ltb_spec p (visible M)); [rewrite rbm_v_on | rewrite rbm_h_on]; try lia; rewrite logit_of_sigmoid.
  - now apply (gathered_inputs size w bias depth true).
  - apply (gathered_inputs size w bias depth false). change (p - visible M < hidden M)%nat. lia.
Qed.

Theorem remark_dbm_norms_repaired M depth size w bias : M = dbm depth size w bias ->
  norm1 (weights M) = largest_load depth size w 0 /\ norm1 (transpose (weights M)) = largest_load depth size w 1.
Proof.
  intros ->.
  split; [now apply (largest_row size w bias depth false) | now apply (largest_row size w bias depth true)].
Qed.
