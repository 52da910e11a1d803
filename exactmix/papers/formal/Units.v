(** Layers of independent units: their laws, their couplings and their distances. *)
From Formal Require Export TwoLayer Lemma1 Affinity.

(** * Distances between states of a layer *)

(** Unit i counts [c i] if it differs. *)
Definition weighted (n : nat) (c : nat -> R) (v v' : layer) :=
  sum (range n) (fun i => c i * indicator (value v i <> value v' i)).

Lemma weighted_nonneg n c v v' : (forall i, 0 <= c i) -> 0 <= weighted n c v v'.
Proof. intros nonneg. apply sum_nonneg; intros. apply Rmult_le_pos; [auto | apply indicator_range]. Qed.

Lemma weighted_le n c c' v v' :
  (forall i, In i (range n) -> c i <= c' i) -> weighted n c v v' <= weighted n c' v v'.
Proof. intros below. apply sum_le; intros. apply Rmult_le_compat_r; [apply indicator_range | auto]. Qed.

Lemma weighted_le_sum n c v v' : (forall i, 0 <= c i) -> weighted n c v v' <= sum (range n) c.
Proof.
  intros nonneg. apply sum_le; intros i _.
  specialize (nonneg i). destruct (indicator_cases (value v i <> value v' i)) as [[_ ->] | [_ ->]]; lra.
Qed.

Lemma hamming_nonneg v v' : 0 <= hamming v v'.
Proof. apply sum_nonneg; intros. apply indicator_range. Qed.

Lemma weighted_const K n c v v' : In v (layers K n) -> weighted n (fun _ => c) v v' = c * hamming v v'.
Proof. intros [<- _]%in_layers. unfold weighted. now rewrite sum_scale_l. Qed.

Lemma equal_or_apart K n v v' : In v (layers K n) -> In v' (layers K n) ->
  v = v' \/ 1 <= weighted n (fun _ => 1) v v'.
Proof.
  intros [size _]%in_layers [size' _]%in_layers.
  destruct (Rle_dec 1 (weighted n (fun _ => 1) v v')) as [| near]; [now right | left].
  apply (nth_ext _ _ O O); [congruence |]. rewrite size. intros i inside%in_range.
  destruct (Nat.eq_dec (value v i) (value v' i)) as [| differs]; [assumption | contradict near].
  eapply Rle_trans; [| apply sum_ge_term with (x := i); [| assumption]]; cbv beta.
  - rewrite indicator_yes by assumption. lra.
  - intros. rewrite Rmult_1_l. apply indicator_range.
Qed.

Lemma hamming_is_semimetric K n : is_semimetric (layers K n) hamming.
Proof.
  intros v v' member member'. repeat split.
  - rewrite <- (Rmult_1_l (hamming v v')), <- (Rmult_1_l (hamming v' v)), <- !(weighted_const K n) by assumption.
    apply sum_ext; intros. f_equal. apply indicator_iff. split; auto.
  - intros <-. apply sum_zero; intros. apply indicator_no. tauto.
  - destruct (equal_or_apart K n v v' member member') as [| apart]; [tauto |].
    rewrite (weighted_const K) in apart by assumption. lra.
Qed.

Lemma value_bounded K n v i : In v (layers K n) -> In i (range n) -> (value v i < K)%nat.
Proof.
  intros [<- bounded]%in_layers inside%in_range. rewrite Forall_nth in bounded. now apply bounded.
Qed.

Lemma in_layers_S K n v :
  In v (layers K (S n)) -> exists x u, v = x :: u /\ In x (range K) /\ In u (layers K n).
Proof. intros (x & first & (u & <- & rest)%in_map_iff)%in_flat_map. eauto. Qed.

(** * Independent units, where unit i has the law [p i] *)

Fixpoint independent (p : nat -> nat -> R) (v : layer) : R :=
  match v with [] => 1 | x :: u => p O x * independent (fun i => p (S i)) u end.

Definition unit_laws K (p : nat -> nat -> R) := forall i, is_law (range K) (p i).

Lemma later_units K p : unit_laws K p -> unit_laws K (fun i => p (S i)).
Proof. intros laws i. apply laws. Qed.

Lemma independent_is_law K n p : unit_laws K p -> is_law (layers K n) (independent p).
Proof.
  revert p. induction n as [| n IH]; intros p laws.
  - split; simpl; [intros v [<- | []]; simpl |]; lra.
  - destruct (laws O) as [first_nonneg first_total], (IH _ (later_units _ _ laws)) as [nonneg total]. split.
    + intros v (x & u & -> & first & rest)%in_layers_S. apply Rmult_le_pos; auto.
    + rewrite sum_layers. cbn [independent]. rewrite sum_times_sum, first_total, total. ring.
Qed.

(** The affinity of two layers is the product of their units' affinities. *)
Lemma separation_subadditive K n p q : unit_laws K p -> unit_laws K q ->
  separation (layers K n) (independent p) (independent q)
  <= sum (range n) (fun i => separation (range K) (p i) (q i)).
Proof.
  revert p q. induction n as [| n IH]; intros p q p_laws q_laws.
  - unfold separation, affinity; simpl. rewrite sqrt_1. lra.
  - rewrite sum_range_first.
    specialize (IH _ _ (later_units _ _ p_laws) (later_units _ _ q_laws)); cbv beta in IH.
    set (p' := independent (fun i => p (S i))) in *. set (q' := independent (fun i => q (S i))) in *.
    assert (affinity (layers K (S n)) (independent p) (independent q)
      = affinity (range K) (p O) (q O) * affinity (layers K n) p' q') as product.
    { unfold affinity. rewrite sum_layers, <- sum_times_sum. apply sum_ext; intros x first.
      apply sum_ext; intros u _.
      cbn [independent]. rewrite !sqrt_mult_alt by (now apply p_laws || now apply q_laws). unfold p', q'.
      ring. }
    assert (0 <= separation (range K) (p O) (q O) * separation (layers K n) p' q') as overlap.
    { apply Rmult_le_pos; apply separation_range; auto; apply independent_is_law; now apply later_units. }
    unfold separation in *. rewrite product. lra.
Qed.

(** * Coupling each unit maximally, and independently of the others *)

Fixpoint unit_by_unit (J : nat -> nat -> nat -> R) (v v' : layer) : R :=
  match v, v' with x :: u, y :: u' => J O x y * unit_by_unit (fun i => J (S i)) u u' | _, _ => 1 end.

Lemma unit_by_unit_couples K n p q J : (forall i, is_coupling (range K) (p i) (q i) (J i)) ->
  is_coupling (layers K n) (independent p) (independent q) (unit_by_unit J).
Proof.
  revert p q J. induction n as [| n IH]; intros p q J couplings.
  - repeat split; intros v; [intros v' [<- | []] _ | intros [<- | []] ..]; simpl; lra.
  - destruct (couplings O) as (first_nonneg & first_left & first_right).
    destruct (IH _ _ _ (fun i => couplings (S i))) as (nonneg & left & right). repeat split.
    + intros v v' (x & u & -> & ? & ?)%in_layers_S (y & u' & -> & ? & ?)%in_layers_S.
      apply Rmult_le_pos; auto.
    + intros v (x & u & -> & ? & ?)%in_layers_S. rewrite sum_layers. cbn [unit_by_unit independent].
      now rewrite sum_times_sum, first_left, left.
    + intros v (x & u & -> & ? & ?)%in_layers_S. rewrite sum_layers. cbn [unit_by_unit independent].
      now rewrite sum_times_sum, first_right, right.
Qed.

Lemma cost_of_constant {X} (outcomes : list X) p q J c :
  is_law outcomes p -> is_coupling outcomes p q J -> cost outcomes (fun _ _ => c) J = c.
Proof.
  intros law (_ & left & _). transitivity (mean outcomes p (fun _ => c)); [| now apply mean_const].
  apply sum_ext; intros. now rewrite sum_scale_r, left.
Qed.

Lemma cost_plus {X} (outcomes : list X) d d' J :
  cost outcomes (fun x y => d x y + d' x y) J = cost outcomes d J + cost outcomes d' J.
Proof.
  unfold cost. rewrite <- sum_plus. apply sum_ext; intros. rewrite <- sum_plus. apply sum_ext; intros. ring.
Qed.

Lemma cost_of_product K n J d first rest : (forall x u y u', d (x :: u) (y :: u') = first x y * rest u u') ->
  cost (layers K (S n)) d (unit_by_unit J)
  = cost (range K) first (J O) * cost (layers K n) rest (unit_by_unit (fun i => J (S i))).
Proof.
  intros splits. unfold cost. rewrite sum_layers, <- sum_times_sum. apply sum_ext; intros x _.
  apply sum_ext; intros u _.
  rewrite sum_layers, <- sum_times_sum. apply sum_ext; intros y _. apply sum_ext; intros u' _.
  rewrite splits. simpl. ring.
Qed.

Lemma unit_by_unit_cost K n p q J c : unit_laws K p -> (forall i, is_coupling (range K) (p i) (q i) (J i)) ->
  cost (layers K n) (weighted n c) (unit_by_unit J)
  = sum (range n) (fun i => c i * cost (range K) (fun x y => indicator (x <> y)) (J i)).
Proof.
  revert p q J c. induction n as [| n IH]; intros p q J c laws couplings;
    [unfold cost, weighted; simpl; ring |].
  pose proof (later_units _ _ laws) as later_laws. pose proof (fun i => couplings (S i)) as later_couplings.
  transitivity (cost (layers K (S n)) (fun v v' => c O * indicator (value v 0 <> value v' 0)
    + sum (range n) (fun i => c (S i) * indicator (value v (S i) <> value v' (S i)))) (unit_by_unit J)).
  { apply sum_ext; intros. apply sum_ext; intros. unfold weighted. now rewrite sum_range_first. }
  rewrite cost_plus, cost_scale, sum_range_first. f_equal.
  - rewrite (cost_of_product K n J _ (fun x y => indicator (x <> y)) (fun _ _ => 1))
      by (intros; symmetry; apply Rmult_1_r).
    rewrite (cost_of_constant _ _ _ _ _ (independent_is_law K n _ later_laws)
      (unit_by_unit_couples K n _ _ _ later_couplings)).
    ring.
  - rewrite (cost_of_product K n J _ (fun _ _ => 1) (weighted n (fun i => c (S i))))
      by (intros; symmetry; apply Rmult_1_l).
    rewrite (cost_of_constant _ _ _ _ _ (laws O) (couplings O)), (IH _ _ _ _ later_laws later_couplings).
    ring.
Qed.

(** Under one coupling, each unit differs only as often as its total variation. *)
Theorem layer_coupling K n p q : unit_laws K p -> unit_laws K q ->
  exists J, is_coupling (layers K n) (independent p) (independent q) J
    /\ forall c, cost (layers K n) (weighted n c) J = sum (range n) (fun i => c i * TV (range K) (p i) (q i)).
Proof.
  intros p_laws q_laws. set (J i := maximal_coupling (range K) (p i) (q i)).
  assert (forall i, is_coupling (range K) (p i) (q i) (J i)) as couplings
    by (intros; apply maximal_is_coupling; auto using range_NoDup).
  exists (unit_by_unit J). split; [now apply unit_by_unit_couples |].
  intros c. rewrite (unit_by_unit_cost K n p q) by assumption.
  apply sum_ext; intros. f_equal. apply maximal_coupling_cost; auto using range_NoDup.
Qed.

(** * A weight that is a product over units makes them independent *)

Definition softmax (K : nat) (z : nat -> R) (k : nat) := exp (z k) / sum (range K) (fun l => exp (z l)).

Section Softmax.
  Variable K : nat.
  Hypothesis some_value : (1 <= K)%nat.

  Lemma softmax_denominator z : 0 < sum (range K) (fun l => exp (z l)).
  Proof. apply sum_pos with (x := O); [now apply in_range | intros; apply exp_pos]. Qed.

  Lemma softmax_is_law z : is_law (range K) (softmax K z).
  Proof. apply (normalised_law _ (fun l => exp (z l)) O); [now apply in_range | intros; apply exp_pos]. Qed.

  Lemma softmax_separation z z' width :
    (forall k l, (k < K)%nat -> (l < K)%nat -> (z k - z' k) - (z l - z' l) <= width) ->
    separation (range K) (softmax K z) (softmax K z') <= tanh (width / 4) ^ 2.
  Proof.
    intros narrow. pose proof (softmax_denominator z) as Z_pos. pose proof (softmax_denominator z') as Z'_pos.
    set (Z := sum _ _) in Z_pos. set (Z' := sum _ _) in Z'_pos.
    apply separation_le_tanh with (log_ratio := fun k => z k + - z' k + ln (Z' / Z));
      try apply softmax_is_law.
    - intros k _. unfold softmax. fold Z Z'.
      rewrite !exp_plus, exp_Ropp, exp_ln by now apply Rdiv_lt_0_compat.
      pose proof (exp_pos (z' k)). field. lra.
    - intros k l k_value%in_range l_value%in_range. specialize (narrow k l k_value l_value). lra.
  Qed.

  Lemma exp_of_unit_sum n z : exists Z, 0 < Z /\ forall v, In v (layers K n) ->
    exp (sum (range n) (fun i => z i (value v i))) = Z * independent (fun i => softmax K (z i)) v.
  Proof.
    revert z. induction n as [| n IH]; intros z.
    - exists 1. split; [lra |]. intros v [<- | []]. simpl. rewrite exp_0. ring.
    - destruct (IH (fun i => z (S i))) as (Z & Z_pos & later). pose proof (softmax_denominator (z O)).
      exists (sum (range K) (fun l => exp (z O l)) * Z). split; [now apply Rmult_lt_0_compat |].
      intros v (x & u & -> & _ & rest)%in_layers_S. rewrite sum_range_first, exp_plus.
      unfold value in *. cbn [nth independent]. rewrite (later u rest). unfold softmax at 2. field. lra.
  Qed.

  Theorem normalised_product n z c (u : layer -> R) v :
    (forall v, u v = exp (c + sum (range n) (fun i => z i (value v i)))) -> In v (layers K n) ->
    u v / sum (layers K n) u = independent (fun i => softmax K (z i)) v.
  Proof.
    intros product member. destruct (exp_of_unit_sum n z) as (Z & Z_pos & factors).
    set (p := fun i => softmax K (z i)) in *.
    assert (forall v, In v (layers K n) -> u v = exp c * Z * independent p v) as proportional.
    { intros. rewrite product, exp_plus, factors by assumption. ring. }
    destruct (independent_is_law K n p (fun i => softmax_is_law (z i))) as [_ total].
    rewrite (sum_ext _ _ _ proportional), sum_scale_l, total, proportional by assumption.
    pose proof (exp_pos c). field. lra.
  Qed.
End Softmax.
