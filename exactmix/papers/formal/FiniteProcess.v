(** Finite chains meet what Lemma 10 and Theorem 11 assume of an expectation, so those are not vacuous.
    For them, Theorem 11 bounds the usual total variation. *)
From Formal Require Export Lemma10 Theorem3 Lemma4.

Lemma mean_is_expectation {X} (l : list X) p : is_law l p -> is_expectation (mean l p).
Proof.
  intros law. split; [now apply mean_const |]. intros. rewrite <- !mean_scale, <- mean_plus. now apply mean_le.
Qed.

Lemma finite_mean_within {X} (l : list X) p f c : is_law l p -> mean l p f <= c -> mean_within (mean l p) f c.
Proof.
  intros law small s nonneg. apply Rle_trans with (s * mean l p f); [| nra].
  rewrite <- mean_scale. apply mean_le; auto using Rmin_r.
Qed.

Lemma choice_on_a_list {X Y} (l : list X) (P : X -> Y -> Prop) :
  Y -> (forall x, In x l -> exists y, P x y) -> exists u, forall x, In x l -> P x (u x).
Proof.
  intros any. induction l as [| x l IH]; intros some; [now exists (fun _ => any) |].
  destruct (some x (in_eq _ _)) as (y & first), IH as (u & others); auto using in_cons.
  exists (fun z => if decide (x = z) then y else u z). intros z member.
  destruct (decide (x = z)) as [<- |]; [| destruct member]; [assumption | contradiction | auto].
Qed.

(** * A coupling matrix as an expectation *)

Section Pairs.
  Context {X : Type} (l : list X).
  Definition pair_mean (J : X -> X -> R) : expectation (X * X) :=
    mean (list_prod l l) (fun z => J (fst z) (snd z)).

  Lemma pair_mean_as_cost J f : pair_mean J f = cost l (fun x y => f (x, y)) J.
  Proof. unfold pair_mean, mean. now rewrite sum_pairs. Qed.

  Lemma coupling_is_law p q J :
    is_law l p -> is_coupling l p q J -> is_law (list_prod l l) (fun z => J (fst z) (snd z)).
  Proof.
    intros (_ & one) (nonneg & first & _). split; [intros (x, y) (? & ?)%in_prod_iff; now apply nonneg |].
    rewrite sum_pairs, <- one. now apply sum_ext.
  Qed.

  Lemma coupling_is_joint p q J :
    is_law l p -> is_coupling l p q J -> is_joint (mean l p) (mean l q) (pair_mean J).
  Proof.
    intros law coupling. split; [now apply mean_is_expectation, (coupling_is_law p q) |].
    destruct coupling as (_ & first & second). intros f _. rewrite !pair_mean_as_cost. unfold cost.
    split; [| rewrite sum_swap]; apply sum_ext; intros; simpl; rewrite sum_scale_r; f_equal; auto.
  Qed.

  (** A process lives on whole types. Whatever is not in the list stands for one fixed member. *)
  Variable default : X.
  Definition member (x : X) := if decide (In x l) then x else default.
  Definition extended (d : X -> X -> R) (z : X * X) := d (member (fst z)) (member (snd z)).

  Lemma member_in x : In default l -> In (member x) l.
  Proof. unfold member. now destruct (decide _). Qed.

  Lemma member_same x : In x l -> member x = x.
  Proof. unfold member. now destruct (decide _). Qed.

  Lemma extended_is_distance d : In default l -> is_semimetric l d -> is_distance (extended d).
  Proof.
    intros inside semimetric x y. split; [apply (semimetric_nonneg l) | apply semimetric]; auto using member_in.
  Qed.

  Lemma cost_within p q J d c : is_law l p -> is_coupling l p q J -> cost l d J <= c ->
    mean_within (pair_mean J) (extended d) c.
  Proof.
    intros law coupling small. apply finite_mean_within; [now apply (coupling_is_law p q) |].
    fold (pair_mean J). rewrite pair_mean_as_cost.
    apply Rle_trans with (2 := small), (cost_le _ _ _ _ _ _ coupling).
    intros x y in_x in_y. unfold extended. simpl. rewrite !member_same by assumption. apply Rle_refl.
  Qed.
End Pairs.

Lemma contractive_contracts {X Y} (xs : list X) (ys : list Y) x0 y0 d d' P c :
  In x0 xs -> (forall x, In x xs -> is_law ys (P x)) -> contractive xs d ys d' P c ->
  exists J, contracts_by (fun x => mean ys (P (member xs x0 x))) J (extended xs x0 d) (extended ys y0 d') c.
Proof.
  intros inside laws contracts.
  destruct (choice_on_a_list (list_prod xs xs)
    (fun z J => is_coupling ys (P (fst z)) (P (snd z)) J /\ cost ys d' J <= c * d (fst z) (snd z)) (fun _ _ => 0))
    as (J & chosen); [intros (x, y) (? & ?)%in_prod_iff; now apply contracts |].
  exists (fun z => pair_mean ys (J (member xs x0 (fst z), member xs x0 (snd z)))).
  split; intros z; destruct (chosen (member xs x0 (fst z), member xs x0 (snd z))); auto using in_prod, member_in.
  - apply coupling_is_joint; auto using member_in.
  - eapply cost_within; [| eassumption ..]. now apply laws, member_in.
Qed.

Section Finite.
  Context {V H : Type} (G : sampler V H) (d_v : V -> V -> R) (d_h : H -> H -> R).
  Notation vs := (v_states G).
  Notation hs := (h_states G).
  Notation C := (alternating G).
  Notation unequal := (fun x y : V => indicator (x <> y)).
  Hypotheses (valid : is_sampler G) (on_v : is_semimetric vs d_v) (on_h : is_semimetric hs d_h).

  (** Definition 9, for finite layers. *)
  Definition gambles (eps0 delta0 M : R) := forall h h', In h hs -> In h' hs -> d_h h h' <= eps0 ->
    exists J, is_coupling vs (draw_v G h) (draw_v G h') J
      /\ cost vs unequal J <= delta0 /\ cost vs d_v J <= M * cost vs unequal J.

  (** A contractive coupling is itself a gamble, by Markov's inequality. *)
  Lemma contraction_is_a_gamble c eps0 : has_two vs -> 0 <= c -> contractive hs d_h vs d_v (draw_v G) c ->
    gambles eps0 (c * eps0 / least_distance vs d_v) (greatest_distance vs d_v).
  Proof.
    intros two%(distances_pos _ _ on_v) nonneg contracts h h' in_h in_h' near.
    destruct (contracts h h' in_h in_h') as (J & coupling & cheap). exists J. split; [assumption |].
    assert (between : forall x y, In x vs -> In y vs ->
      least_distance vs d_v * unequal x y <= d_v x y <= greatest_distance vs d_v * unequal x y).
    { intros x y in_x in_y. destruct (semimetric_cases _ _ x y on_v in_x in_y) as [(same & ->) | (? & _)].
      - rewrite indicator_no by tauto. lra.
      - rewrite indicator_yes, !Rmult_1_r by assumption.
        split; [now apply least_distance_le | now apply largest_ge2]. }
    split; [apply le_div_iff, Rle_trans with (cost vs d_v J); [lra | rewrite Rmult_comm | nra] |];
      rewrite <- cost_scale; apply (cost_le _ _ _ _ _ _ coupling); intros; now apply between.
  Qed.

  (** The process P is the sampler G. *)
  Definition represents (P : process V H) :=
    (forall v, In v vs -> next_h P v = mean hs (draw_h G v))
    /\ (forall h, In h hs -> next_v P h = mean vs (draw_v G h))
    /\ forall v v', In v vs -> In v' vs -> v_gap P (v, v') = d_v v v'.

  Variables c1 c2 eps0 delta0 M : R.
  Hypotheses (h_contracts : contractive vs d_v hs d_h (draw_h G) c1).
  Hypotheses (v_contracts : contractive hs d_h vs d_v (draw_v G) c2).
  Hypothesis admissible : gambles eps0 delta0 M.
  Let chain := alternating_is_chain G valid.

  Theorem finite_sampler_is_process : exists P, represents P /\ is_process P
    /\ hidden_contracts P c1 /\ visible_contracts P c2 /\ gamble_admissible P eps0 delta0 M.
  Proof.
    destruct (law_inhabited _ _ (pi_is_law _ chain)) as ((v0, h0) & (in_v & in_h)%in_prod_iff).
    pose proof (draw_h_is_law G valid) as h_laws. pose proof (draw_v_is_law G valid) as v_laws.
    destruct (contractive_contracts _ _ v0 h0 _ _ _ _ in_v h_laws h_contracts) as (J_h & ?).
    destruct (contractive_contracts _ _ h0 v0 _ _ _ _ in_h v_laws v_contracts) as (J_v & ?).
    destruct (choice_on_a_list (list_prod hs hs) (fun z J => d_h (fst z) (snd z) <= eps0 ->
      is_coupling vs (draw_v G (fst z)) (draw_v G (snd z)) J
      /\ cost vs unequal J <= delta0 /\ cost vs d_v J <= M * cost vs unequal J) (fun _ _ => 0)) as (J & chosen).
    { intros (h, h') (? & ?)%in_prod_iff. destruct (Rle_dec (d_h h h') eps0); [| now exists (fun _ _ => 0)].
      destruct (admissible h h') as (J & ?); eauto. }
    exists (Process V H
      (fun v => mean hs (draw_h G (member vs v0 v))) (fun h => mean vs (draw_v G (member hs h0 h)))
      (extended vs v0 d_v) (extended hs h0 d_h) J_h J_v
      (fun z => pair_mean vs (J (member hs h0 (fst z), member hs h0 (snd z))))).
    split; [| split; [| do 2 (split; [assumption |])]].
    - repeat split; intros; unfold extended; simpl; now rewrite !member_same.
    - split; [| split]; simpl; auto using mean_is_expectation, member_in, extended_is_distance.
    - intros z near. destruct (chosen (member hs h0 (fst z), member hs h0 (snd z))) as (coupling & lost & cheap);
        auto using in_prod, member_in.
      cbn [gamble next_v v_gap]. rewrite pair_mean_as_cost.
      split; [apply coupling_is_joint | split; [| eapply cost_within; [| eassumption ..]]]; auto using member_in.
      now apply v_laws, member_in.
  Qed.

  Lemma run_is_expected P t f x : represents P -> In x (states C) ->
    run (next_h P) (next_v P) t f x = expected (states C) (step C) t f x.
  Proof.
    intros (same_h & same_v & _). revert x. induction t as [| t IH]; intros x inside.
    - symmetry. apply expected_0; [apply chain | assumption].
    - rewrite expected_S, alternating_step_mean. destruct x as (v, h). apply in_prod_iff in inside as (in_v & _).
      cbn [run fst]. rewrite same_h by assumption. apply mean_ext; intros h' in_h. rewrite same_v by assumption.
      apply mean_ext; intros. now apply IH, in_prod.
  Qed.

  Lemma finite_stationary P : represents P -> is_stationary P (fun _ => True) (mean (states C) (pi C)).
  Proof.
    intros same. split; [apply mean_is_expectation, chain |]. intros t A _. unfold chance.
    rewrite (mean_ext _ _ _ _ (fun x => run_is_expected P t _ x same)). apply (stationary_expected _ chain).
  Qed.

  Lemma TV_le_variation P x t : represents P -> In x (states C) ->
    TV (states C) (law C t x) (pi C) <= variation P (fun _ => True) (fun f => f x) (mean (states C) (pi C)) t.
  Proof.
    intros same inside. pose proof (law_is_law _ chain t x inside) as now.
    pose proof (pi_is_law _ chain) as limit.
    set (A y := pi C y < law C t x y).
    apply Rle_trans with (Rabs (chance P (fun f => f x) t A - chance P (mean (states C) (pi C)) 0 A)).
    - unfold chance. rewrite run_is_expected, TV_excess by assumption. apply Rle_trans with (2 := Rle_abs _).
      unfold expected, mean. rewrite <- sum_minus. apply sum_le; intros y _. cbn [run]. fold (law C). unfold A.
      destruct (indicator_cases (pi C y < law C t x y)) as [(? & ->) | (? & ->)]; by_cases.
    - apply sup_ge with 1; [| now exists A]. intros r (B & _ & ->).
      unfold chance. rewrite run_is_expected by assumption.
      generalize (mean_between _ _ _ 0 1 now (fun y _ => indicator_range (B y)))
        (mean_between _ _ _ 0 1 limit (fun y _ => indicator_range (B y))).
      unfold expected, law. cbn [run]. by_cases.
  Qed.

  Theorem theorem_11_for_finite_chains delta t x :
    0 < c1 -> 0 < c2 -> c1 * c2 < 1 -> 0 < eps0 -> 0 < M -> 0 < delta0 < 1 -> 0 < delta < 1 ->
    In x (states C) -> mean (states C) (pi C) (fun y => d_v (fst x) (fst y)) <= M ->
    INR t >= 1 + repaired_time c1 c2 eps0 delta0 M delta -> TV (states C) (law C t x) (pi C) <= delta.
  Proof.
    intros ? ? ? ? ? ? ? inside close late. destruct finite_sampler_is_process as (P & same & ? & ? & ? & ?).
    apply (Rle_trans _ _ _ (TV_le_variation P x t same inside)), (theorem_11_repaired P c1 c2 eps0 delta0 M);
      auto using finite_stationary.
    - split; auto.
    - apply (finite_mean_within _ _ (fun y => v_gap P (fst x, fst y))); [apply chain |].
      erewrite mean_ext; [exact close |]. destruct x as (v, h). intros (v', h') (? & _)%in_prod_iff.
      apply in_prod_iff in inside as (? & _). now apply same.
  Qed.
End Finite.

(** * Every RBM is such a process, in Hamming distance. Small weights make c1 c2 and delta0 less than 1. *)

Theorem rbm_is_process M eps0 : is_rbm M ->
  let c1 := norm1 (transpose (weights M)) / 2 in
  let c2 := norm1 (weights M) / 2 in
  exists P, represents (sampler_of M) hamming P /\ is_process P /\ hidden_contracts P c1 /\ visible_contracts P c2
    /\ gamble_admissible P eps0
    (c2 * eps0 / least_distance (visibles M) hamming) (greatest_distance (visibles M) hamming).
Proof.
  intros family c1 c2. destruct (half_norms M (rbm_pairwise M family)), (family_sizes M (or_introl family)) as (two & some & _).
  assert (valid : is_sampler (sampler_of M)) by (apply gibbs_is_sampler; lia).
  destruct (couplings_exist M c2 c1) as (v_contracts & h_contracts); [lia | assumption .. |].
  apply finite_sampler_is_process with hamming; try (assumption || apply hamming_is_semimetric).
  apply (contraction_is_a_gamble (sampler_of M));
    [apply hamming_is_semimetric | now apply layers_have_two | | assumption].
  pose proof (norm1_nonneg (weights M)). unfold c2. lra.
Qed.
