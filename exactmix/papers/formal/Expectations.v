(** What follows from [is_expectation] alone. *)
From Coq Require Import FunctionalExtensionality.
From Formal Require Export Numbers.

Lemma constant_is_test {X} c : 0 <= c <= 1 -> is_test (fun _ : X => c).
Proof. now intros range _. Qed.

Lemma indicator_is_test {X} (A : X -> Prop) : is_test (fun x => indicator (A x)).
Proof. intros x. apply indicator_range. Qed.

Lemma differ_cases {X} (z : X * X) : fst z = snd z /\ differ z = 0 \/ fst z <> snd z /\ differ z = 1.
Proof.
  destruct (decide (fst z = snd z)); [left | right]; unfold differ; auto using indicator_yes, indicator_no.
Qed.

Lemma differ_is_test {X} : is_test (@differ X).
Proof. apply indicator_is_test. Qed.

Lemma gap_nonneg {X} (d : X * X -> R) : is_distance d -> forall z, 0 <= d z.
Proof. intros distance (x, y). apply distance. Qed.

Section Rules.
  Context {X : Type} (E : expectation X).
  Hypothesis valid : is_expectation E.
  Let one_is_test : is_test (fun _ : X => 1) := constant_is_test 1 (conj Rle_0_1 (Rle_refl 1)).

  Lemma expectation_scaled f g a :
    is_test f -> is_test g -> 0 <= a -> (forall x, f x <= a * g x) -> E f <= a * E g.
  Proof.
    intros f_test g_test nonneg below. enough (E f <= a * E g + 0 * E g) by lra.
    apply valid; try assumption; [lra |]. intros x. specialize (below x). lra.
  Qed.

  Lemma expectation_at_most f c : is_test f -> 0 <= c -> (forall x, f x <= c) -> E f <= c.
  Proof.
    intros test nonneg below. rewrite <- Rmult_1_r, <- (proj1 valid). apply expectation_scaled; try assumption.
    intros x. now rewrite Rmult_1_r.
  Qed.

  Lemma expectation_range f : is_test f -> 0 <= E f <= 1.
  Proof.
    intros test. split; [| apply expectation_at_most; [assumption | lra | apply test]].
    enough (E (fun _ => 1) <= 1 * E (fun _ => 1) + 1 * E f) by lra.
    apply valid; try (assumption || lra). intros x. specialize (test x). lra.
  Qed.

  Lemma expectation_const c : 0 <= c <= 1 -> E (fun _ => c) = c.
  Proof.
    intros range. pose proof (@constant_is_test X c range) as test.
    apply Rle_antisym; [apply expectation_at_most; intros; (assumption || lra) |].
    destruct range as ([pos | <-] & _); [| now apply expectation_range].
    rewrite <- (Rmult_1_l c) at 1. apply le_div_iff; [assumption |]. rewrite <- (proj1 valid).
    unfold Rdiv. rewrite Rmult_comm. apply expectation_scaled; auto using Rlt_le, Rinv_0_lt_compat.
    intros _. rewrite Rinv_l; lra.
  Qed.

  (** As f is at most 1, it is below a g plus the truncation of b d. *)
  Lemma expectation_affine f g d a b c : is_test f -> is_test g -> (forall x, 0 <= d x) -> 0 <= a -> 0 <= b ->
    mean_within E d c -> (forall x, f x <= a * g x + b * d x) -> E f <= a * E g + b * c.
  Proof.
    intros f_test g_test d_nonneg a_nonneg b_nonneg within below. specialize (within b b_nonneg).
    enough (E f <= a * E g + 1 * E (fun x => Rmin 1 (b * d x))) by lra.
    apply valid; try (assumption || lra); intros x; pose proof (Rmult_le_pos _ _ b_nonneg (d_nonneg x));
      [by_cases |].
    pose proof (Rmult_le_pos _ _ a_nonneg (proj1 (g_test x))).
    specialize (below x). specialize (f_test x). by_cases.
  Qed.
End Rules.

(** * Couplings *)

Lemma joint_means_close {X} (p q : expectation X) J f g k :
  is_joint p q J -> is_test f -> is_test g -> is_test k ->
  (forall z, Rabs (f (fst z) - g (snd z)) <= k z) -> Rabs (p f - q g) <= J k.
Proof.
  intros (valid & marginals) f_test g_test k_test close.
  destruct (marginals f f_test) as (<- & _), (marginals g g_test) as (_ & <-).
  set (first (z : X * X) := f (fst z)). set (second (z : X * X) := g (snd z)).
  assert (is_test first /\ is_test second) as (? & ?) by (split; intros z; [apply f_test | apply g_test]).
  assert (J first <= 1 * J second + 1 * J k /\ J second <= 1 * J first + 1 * J k); [| by_cases].
  split; apply valid; try (assumption || lra); intros z; generalize (close z); unfold first, second; by_cases.
Qed.

Lemma image_is_expectation {X Y} (E : expectation X) (u : X -> Y) :
  is_expectation E -> is_expectation (fun f => E (fun x => f (u x))).
Proof. intros (one & rule). split; [assumption |]. intros. apply rule; unfold is_test in *; auto. Qed.

Lemma independent_is_joint {X} (p q : expectation X) :
  is_expectation p -> is_expectation q -> is_joint p q (independently p q).
Proof.
  intros p_valid q_valid. unfold independently.
  assert (inner : forall f : X * X -> R, is_test f -> is_test (fun x => q (fun y => f (x, y)))).
  { intros f test x. apply expectation_range; [assumption |]. intros y. apply test. }
  repeat split.
  - rewrite (proj1 q_valid). apply p_valid.
  - intros. apply p_valid; auto. intros x. apply q_valid; unfold is_test in *; auto.
  - f_equal. extensionality x. now apply (expectation_const q q_valid (f x)).
  - now apply (expectation_const p p_valid (q f)), expectation_range.
Qed.

Lemma unless_equal_couples {X Y} (P : X -> expectation Y) J :
  (forall x, is_expectation (P x)) -> couples_draws P J -> couples_draws P (unless_equal P J).
Proof.
  intros valid couples z. unfold unless_equal. destruct (decide _) as [<- |]; [| apply couples].
  split; [now apply (image_is_expectation _ (fun y => (y, y))) | now split].
Qed.

Lemma run_is_test {V H} (P_h : V -> expectation H) (P_v : H -> expectation V) t f :
  (forall v, is_expectation (P_h v)) -> (forall h, is_expectation (P_v h)) -> is_test f ->
  is_test (run P_h P_v t f).
Proof.
  intros h_valid v_valid test. induction t as [| t IH]; [assumption |]. intros x. cbn [run].
  apply expectation_range; [apply h_valid |]. intros h.
  apply expectation_range; [apply v_valid |]. intros v. apply IH.
Qed.
