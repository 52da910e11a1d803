(** Lemma 1: every coupling differs at least as often as the total variation, and one attains it. *)
From Formal Require Export Laws.

Section Couplings.
  Context {X : Type} (outcomes : list X) (p q : X -> R).
  Hypotheses (p_law : is_law outcomes p) (q_law : is_law outcomes q).
  Notation apart := (fun x y : X => indicator (x <> y)).

  Lemma coupling_bounds_TV J : is_coupling outcomes p q J -> TV outcomes p q <= cost outcomes apart J.
  Proof.
    intros coupling. apply TV_le_means; auto. intros f unit.
    rewrite <- (cost_of_difference _ _ _ J) by assumption. apply (cost_le _ p q); [assumption |].
    intros x y _ _. pose proof (unit x). pose proof (unit y). rewrite indicator_not.
    destruct (indicator_cases (x = y)) as [(-> & ->) | (_ & ->)]; lra.
  Qed.

  Hypothesis distinct : NoDup outcomes.

  Lemma maximal_coupling_row x : In x outcomes -> sum outcomes (maximal_coupling outcomes p q x) = p x.
  Proof.
    intros member. unfold maximal_coupling.
    rewrite sum_plus, (sum_pick _ x (fun _ => Rmin (p x) (q x))) by assumption.
    rewrite sum_div, sum_scale_l, <- TV_excess, (TV_sym _ q p) by assumption.
    (* Where the laws are equal there is no excess to pair, so 0 / 0 does no harm. *)
    assert (excess : 0 <= Rmax (p x - q x) 0 <= TV outcomes p q).
    { split; [apply Rmax_r |]. rewrite TV_excess by assumption.
      apply (sum_ge_term _ (fun x => Rmax (p x - q x) 0)); auto using Rmax_r. }
    replace (_ * _ / _) with (Rmax (p x - q x) 0); [by_cases |].
    destruct (TV_nonneg outcomes p q); [field; lra |]. replace (Rmax (p x - q x) 0) with 0; lra.
  Qed.

  Lemma maximal_coupling_cost : cost outcomes apart (maximal_coupling outcomes p q) = TV outcomes p q.
  Proof.
    rewrite TV_excess by assumption. apply sum_ext; intros x member.
    set (J := maximal_coupling outcomes p q).
    rewrite (sum_ext _ _ (fun y => J x y - indicator (x = y) * J x y)) by (intros; rewrite indicator_not; ring).
    rewrite sum_minus, sum_pick by assumption. unfold J. rewrite maximal_coupling_row by assumption.
    unfold maximal_coupling. rewrite indicator_yes by reflexivity.
    replace (Rmax (p x - q x) 0 * Rmax (q x - p x) 0) with 0; by_cases; nra.
  Qed.
End Couplings.

Lemma maximal_coupling_sym {X} (outcomes : list X) p q x y :
  maximal_coupling outcomes p q x y = maximal_coupling outcomes q p y x.
Proof.
  unfold maximal_coupling. rewrite TV_sym. f_equal; [| lra].
  destruct (indicator_cases (x = y)) as [(-> & _) | (? & ->)].
  - now rewrite Rmin_comm.
  - rewrite indicator_no by congruence. ring.
Qed.

Lemma maximal_is_coupling {X} (outcomes : list X) p q :
  is_law outcomes p -> is_law outcomes q -> NoDup outcomes -> is_coupling outcomes p q (maximal_coupling outcomes p q).
Proof.
  intros p_law q_law distinct. repeat split.
  - intros x y in_x _. apply Rplus_le_le_0_compat.
    + apply Rmult_le_pos; [apply indicator_range | apply Rmin_glb; [now apply p_law | now apply q_law]].
    + apply div_nonneg; [apply Rmult_le_pos; apply Rmax_r | apply TV_nonneg].
  - now apply maximal_coupling_row.
  - intros y member. erewrite sum_ext by (intros; apply maximal_coupling_sym). now apply maximal_coupling_row.
Qed.

(** * The same for matrices and vectors *)

Lemma total_of_column (A : matrix) : cols A = 1%nat -> total A = sum (range (rows A)) (fun i => A i O).
Proof. intros one. unfold total. rewrite one. apply sum_ext; intros. simpl. ring. Qed.

Lemma column_is_law (mu : matrix) :
  cols mu = 1%nat -> every (fun x => x >= 0) mu -> total mu = 1 -> is_law (range (rows mu)) (fun i => mu i O).
Proof.
  intros one nonneg unit. split; [| now rewrite <- total_of_column].
  intros i ?%in_range. apply Rge_le, nonneg; lia.
Qed.

Theorem lemma_1a (J : matrix) : every (fun x => x >= 0) J -> total J = 1 -> rows J = cols J ->
  same_shape (row_sums J) (row_sums (transpose J))
  /\ total (each Rabs (each2 Rminus (row_sums J) (row_sums (transpose J)))) / 2 <= disagreement J.
Proof.
  destruct J as (n, m, J). unfold every, total at 1. simpl. intros signs unit <-. split; [now split |].
  assert (nonneg : forall x y, In x (range n) -> In y (range n) -> 0 <= J x y).
  { intros x y ?%in_range ?%in_range. now apply Rge_le, signs. }
  rewrite total_of_column by reflexivity. apply (coupling_bounds_TV (range n)); simpl.
  - split; [auto using sum_nonneg | assumption].
  - split; [auto using sum_nonneg | now rewrite sum_swap].
  - now repeat split.
Qed.

Theorem lemma_1b (mu nu : matrix) : cols mu = 1%nat -> cols nu = 1%nat -> rows mu = rows nu ->
  every (fun x => x >= 0) mu -> every (fun x => x >= 0) nu -> total mu = 1 -> total nu = 1 ->
  same_shape mu nu
  /\ disagreement (maximal mu nu) = total (each Rabs (each2 Rminus mu nu)) / 2
  /\ every2 eq (row_sums (maximal mu nu)) mu
  /\ every2 eq (row_sums (transpose (maximal mu nu))) nu
  /\ every (fun x => x >= 0) (maximal mu nu).
Proof.
  intros mu_column nu_column same_size mu_signs nu_signs mu_unit nu_unit.
  pose proof (column_is_law mu mu_column mu_signs mu_unit) as mu_law.
  pose proof (column_is_law nu nu_column nu_signs nu_unit) as nu_law. rewrite <- same_size in nu_law.
  destruct (maximal_is_coupling _ _ _ mu_law nu_law (range_NoDup _)) as (nonneg & first & second).
  repeat split; simpl; try congruence.
  - rewrite total_of_column by assumption. apply (maximal_coupling_cost _ _ _ mu_law nu_law), range_NoDup.
  - intros i j ?%in_range ->%Nat.lt_1_r. now apply first.
  - intros i j ?%in_range ->%Nat.lt_1_r. now apply second.
  - intros i j ?%in_range ?%in_range. now apply Rle_ge, nonneg.
Qed.
