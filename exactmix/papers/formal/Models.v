(** What RBMs, softmax RBMs and DBMs have in common: the log weight has one term for each unit and one
    for each pair of a visible and a hidden unit, and the entries of W bound the terms of the pairs. *)
From Formal Require Export Sums.

(** [w k l] is the term of a pair with the values k and l.
    Changing l moves it by nearly the same for every k. *)
Definition interacts_within (K L : nat) (w : nat -> nat -> R) (bound : R) :=
  forall k k' l l', (k < K)%nat -> (k' < K)%nat -> (l < L)%nat -> (l' < L)%nat ->
    (w k l - w k l') - (w k' l - w k' l') <= bound.

Record pairwise (M : model) : Prop := {
  has_values : (1 <= values M)%nat;
  has_visible : (1 <= visible M)%nat;
  has_hidden : (1 <= hidden M)%nat;
  has_terms : exists (a b : nat -> nat -> R) (w : nat -> nat -> nat -> nat -> R),
    (forall i j, interacts_within (values M) 2 (w i j) (Rabs (weights M i j)))
    /\ forall v h, log_weight M v h =
      sum (range (visible M)) (fun i => a i (value v i)) + sum (range (hidden M)) (fun j => b j (value h j))
      + sum (range (visible M)) (fun i => sum (range (hidden M)) (fun j => w i j (value v i) (value h j))) }.

Lemma binary_value l : (l < 2)%nat -> INR l = 0 \/ INR l = 1.
Proof. destruct l as [| [| l]]; simpl; auto; lia. Qed.

(** * RBMs *)

Lemma like_an_rbm M a b : values M = 2%nat -> (1 <= visible M)%nat -> (1 <= hidden M)%nat ->
  (forall v h, log_weight M v h = log_weight (rbm (visible M) (hidden M) (weights M) a b) v h) -> pairwise M.
Proof.
  intros binary some_visible some_hidden same. split; try lia.
  exists (fun i k => a i * INR k), (fun j l => b j * INR l), (fun i j k l => INR k * weights M i j * INR l).
  split; [| exact same]. rewrite binary. intros i j k k' l l'.
  pose proof (Rle_abs (weights M i j)). pose proof (Rle_abs (- weights M i j)) as negative.
  rewrite Rabs_Ropp in negative.
  do 4 (intros [-> | ->]%binary_value); lra.
Qed.

Theorem rbm_pairwise M : is_rbm M -> pairwise M.
Proof. intros (n & m & W & a & b & [? ?] & ->). now apply (like_an_rbm _ a b). Qed.

(** * Softmax RBMs *)

Theorem softmax_pairwise M : is_softmax_rbm M -> pairwise M.
Proof.
  intros (K & n & m & W & a & b & (? & ? & ?) & ->). split; try assumption; [simpl; lia |].
  exists (fun i k => a k i), (fun j l => b j * INR l), (fun i j k l => W k i j * INR l).
  split; [| reflexivity].
  intros i j k k' l l' k_value%in_range k'_value%in_range. simpl in *.
  rewrite Rabs_pos_eq by apply largest_nonneg.
  pose proof (largest_ge2 _ _ (fun k l => Rabs (W k i j - W l i j)) k k' k_value k'_value) as within;
    cbv beta in within.
  pose proof (Rle_abs (W k i j - W k' i j)). pose proof (Rle_abs (W k' i j - W k i j)) as negative.
  rewrite Rabs_minus_sym in negative. do 2 (intros [-> | ->]%binary_value); lra.
Qed.

(** * A DBM is the RBM of its block matrix *)

Section Deep.
  Variables (size : nat -> nat) (W : nat -> nat -> nat -> R) (bias : nat -> nat -> R).

  Lemma layer_fits depth k : (k <= depth)%nat ->
    (start size k + size k <= (if Nat.even k then visible else hidden) (dbm depth size W bias))%nat.
  Proof.
    unfold visible, hidden, dbm, sides.
    induction 1 as [| depth _ IH].
    - rewrite (Nat.add_comm k 2). now destruct (Nat.even k).
    - rewrite Nat.even_succ, <- Nat.negb_even. rewrite !(Nat.add_comm _ 2), !(Nat.add_comm _ 1) in *.
      destruct (Nat.even k), (Nat.even depth); simpl in *; lia.
  Qed.

  Variable depth : nat.
  Notation M := (dbm depth size W bias).
  Notation unit := (deep_unit size).

  Lemma unit_fits k i : (k <= depth)%nat -> In i (range (size k)) ->
    In (start size k + i)%nat (range (if Nat.even k then visible M else hidden M)).
  Proof. intros fits%layer_fits. rewrite !in_range. destruct (Nat.even k); lia. Qed.

  Definition is_linear (f : layer -> layer -> R) := exists a b, forall v h,
    f v h = sum (range (visible M)) (fun p => a p * bit v p)
      + sum (range (hidden M)) (fun q => b q * bit h q).

  Lemma sum_is_linear (l : list nat) f :
    (forall k, In k l -> is_linear (f k)) -> is_linear (fun v h => sum l (fun k => f k v h)).
  Proof.
    induction l as [| k l IH]; intros terms.
    - exists (fun _ => 0), (fun _ => 0). intros. rewrite !sum_scale_l. cbn [sum fold_right]. ring.
    - destruct (terms k) as (a & b & first), IH as (a' & b' & rest); auto using in_eq, in_cons.
      exists (fun p => a p + a' p), (fun q => b q + b' q). intros v h. rewrite sum_cons, first, rest.
      assert (forall k c c' u, sum k (fun p => (c p + c' p) * bit u p)
        = sum k (fun p => c p * bit u p) + sum k (fun p => c' p * bit u p)) as distribute.
      { intros. rewrite <- sum_plus. apply sum_ext; intros. ring. }
      rewrite !distribute. ring.
  Qed.

  Lemma biases_are_linear :
    is_linear (fun v h =>
      sum (range (S depth)) (fun k => sum (range (size k)) (fun i => bias k i * unit v h k i))).
  Proof.
    apply sum_is_linear; intros k layer%in_range. apply sum_is_linear; intros i inside%unit_fits; [| lia].
    set (single p := indicator ((start size k + i)%nat = p) * bias k i).
    assert (forall n u, In (start size k + i)%nat (range n) ->
      sum (range n) (fun p => single p * bit u p) = bias k i * bit u (start size k + i)) as pick.
    { intros n u member. rewrite <- (sum_pick _ _ (fun p => bias k i * bit u p) (range_NoDup n) member).
      apply sum_ext; intros. apply Rmult_assoc. }
    unfold deep_unit. destruct (Nat.even k); [exists single, (fun _ => 0) | exists (fun _ => 0), single];
      intros; rewrite pick, sum_scale_l by assumption; ring.
  Qed.

  Lemma edges_make_the_block_matrix v h :
    over_edges depth size (fun k i j => unit v h k i * W k i j * unit v h (S k) j)
    = sum (range (visible M)) (fun p => sum (range (hidden M)) (fun q => bit v p * weights M p q * bit h q)).
  Proof.
    set (places := list_prod (range (visible M)) (range (hidden M))).
    set (place k i j := sides k (start size k + i) (start size (S k) + j)).
    transitivity (sum places (fun x => over_edges depth size (fun k i j =>
      indicator (place k i j = x) * (W k i j * (bit v (fst x) * bit h (snd x)))))).
    - unfold over_edges. rewrite (sum_swap places). apply sum_ext; intros k layer%in_range.
      rewrite (sum_swap places). apply sum_ext; intros i lower%unit_fits; [| lia].
      rewrite (sum_swap places). apply sum_ext; intros j upper%unit_fits; [| lia].
      unfold place, sides, deep_unit. rewrite Nat.even_succ, <- Nat.negb_even in *.
      destruct (Nat.even k);
        rewrite sum_pick by (unfold places; auto using pairs_NoDup, range_NoDup, in_prod);
        cbn [fst snd negb]; ring.
    - unfold places. rewrite sum_pairs. apply sum_ext; intros p _. apply sum_ext; intros q _.
      transitivity (weights M p q * (bit v p * bit h q)); [| ring].
      cbn [weights dbm entry fst snd]. unfold over_edges.
      do 3 (rewrite <- sum_scale_r; apply sum_ext; intros). symmetry. apply Rmult_assoc.
  Qed.
End Deep.

Theorem dbm_pairwise M : is_dbm M -> pairwise M.
Proof.
  intros (depth & size & W & bias & [deep wide] & ->).
  destruct (biases_are_linear size W bias depth) as (a & b & biases). apply (like_an_rbm _ a b).
  - reflexivity.
  - apply Nat.le_trans with (size O); [apply wide | apply (layer_fits size W bias depth 0)]; lia.
  - apply Nat.le_trans with (size 1%nat); [apply wide | apply (layer_fits size W bias depth 1)]; lia.
  - intros v h. cbn [log_weight rbm]. rewrite <- biases, <- edges_make_the_block_matrix. reflexivity.
Qed.

Theorem family_pairwise M : is_rbm M \/ is_softmax_rbm M \/ is_dbm M -> pairwise M.
Proof. intros [| [|]]; auto using rbm_pairwise, softmax_pairwise, dbm_pairwise. Qed.
