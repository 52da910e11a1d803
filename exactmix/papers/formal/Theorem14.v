(** Theorem 14: a bottleneck makes a chain slow. The chain need not be reversible. *)
From Formal Require Export Ergodic.

Section Bottleneck.
  Context {T : Type} (C : chain T) (A : T -> Prop).
  Hypothesis valid : is_chain C.
  Notation X := (states C).
  Notation E := (expected X (step C)).
  Let inside x := indicator (A x).
  Let outside x := indicator (~ A x).

  Local Hint Resolve states_NoDup step_is_law pi_is_law law_is_law : core.

  (** The probability that the next step leaves A. Its stationary mean is the flow. *)
  Let leaves x := inside x * mean X (step C x) outside.

  (** The mean number of times that the first t steps leave A. *)
  Fixpoint exits (t : nat) (x : T) : R :=
    match t with O => 0 | S s => leaves x + mean X (step C x) (exits s) end.

  Lemma step_outside_range x : In x X -> 0 <= mean X (step C x) outside <= 1.
  Proof. intros member. apply mean_between; auto. intros; apply indicator_range. Qed.

  Lemma exits_nonneg t x : In x X -> 0 <= exits t x.
  Proof.
    revert x. induction t as [| t IH]; intros x member; simpl; [lra |].
    apply Rplus_le_le_0_compat; [| apply mean_at_least; auto].
    apply Rmult_le_pos; [apply indicator_range | now apply step_outside_range].
  Qed.

  Lemma stationary_exits t : mean X (pi C) (exits t) = INR t * flow C A.
  Proof.
    induction t as [| t IH]; cbn [exits].
    - rewrite mean_const by auto. simpl. ring.
    - rewrite mean_plus, stationary_step, IH, S_INR by assumption.
      change (mean X (pi C) leaves) with (flow C A). ring.
  Qed.

  (** To be outside, the chain must have started there or left. *)
  Lemma outside_needs_exit t x : In x X -> E t outside x <= outside x + exits t x.
  Proof.
    revert x. induction t as [| t IH]; intros x member; simpl exits.
    - rewrite expected_0 by auto. lra.
    - rewrite expected_S. eapply Rle_trans; [apply mean_le; [auto | exact IH] |].
      rewrite mean_plus. pose proof (step_outside_range x member). unfold leaves, inside.
      replace (outside x) with (1 - indicator (A x)) by (symmetry; apply indicator_not).
      destruct (indicator_cases (A x)) as [(_ & ->) | (_ & ->)]; lra.
  Qed.

  (** Once mixed, a chain from A is outside with probability 1/2 - 1/4 or more. *)
  Lemma mixed_exits t x : mass C A <= 1 / 2 -> distance C t < 1 / 4 -> In x X -> inside x <= 4 * exits t x.
  Proof.
    intros small mixed member. pose proof (exits_nonneg t x member). unfold inside.
    destruct (indicator_cases (A x)) as [(in_A & ->) | (_ & ->)]; [| lra].
    assert (complement : mean X (pi C) outside = 1 - mass C A).
    { rewrite (mean_ext _ _ _ (fun y => 1 - inside y)) by (intros; apply indicator_not).
      now rewrite mean_minus, mean_const by auto. }
    assert (near : mean X (pi C) outside - E t outside x <= TV X (law C t x) (pi C)).
    { rewrite TV_sym. apply TV_ge_means; auto. intros; apply indicator_range. }
    assert (outside x = 0) by (apply indicator_no; tauto).
    pose proof (distance_ge C t x member). pose proof (outside_needs_exit t x member). lra.
  Qed.

  Theorem bottleneck : mixes C (1 / 4) -> mass C A <= 1 / 2 -> mass C A <= 4 * tau C (1 / 4) * flow C A.
  Proof.
    intros (t & mixed & ->)%tau_attained small.
    rewrite Rmult_assoc, <- stationary_exits, <- mean_scale. apply mean_le; [auto |]. intros x. now apply mixed_exits.
  Qed.
End Bottleneck.

Lemma tau_nonneg {T} (C : chain T) eps : 0 <= tau C eps.
Proof. apply inf_ge; [lra |]. intros r (t & _ & ->). apply pos_INR. Qed.

(** Only a chain of one state has no set of mass in (0, 1/2], and so no conductance. *)
Lemma conductance_has_a_set {T} (C : chain T) : conductance C <> 0 -> exists A, 0 < mass C A <= 1 / 2.
Proof.
  intros nonzero. destruct (decide (exists A, 0 < mass C A <= 1 / 2)) as [| none]; [assumption |].
  elim nonzero. apply inf_empty. intros r (A & proper & _). eauto.
Qed.

Theorem theorem_14 {T} (C : chain T) : is_chain C -> ergodic C -> 4 * conductance C <> 0 ->
  mixes C (1 / 4) /\ tau C (1 / 4) >= 1 / (4 * conductance C).
Proof.
  intros valid connected nonzero.
  assert (mixing : mixes C (1 / 4)) by (apply primitive_mixes; auto using ergodic_is_primitive; lra).
  split; [assumption |].
  destruct (conductance_has_a_set C) as (A & proper); [lra |].
  assert (tau_pos : 0 < tau C (1 / 4)).
  { pose proof (bottleneck C A valid mixing (proj2 proper)) as slow.
    destruct (tau_nonneg C (1 / 4)) as [| zero]; [assumption | rewrite <- zero in slow; lra]. }
  assert (wide : 1 / (4 * tau C (1 / 4)) <= conductance C).
  { apply inf_ge; [eauto |]. intros r (B & (pos & small) & ->).
    pose proof (bottleneck C B valid mixing small).
    apply div_le_iff; [lra |]. replace (_ * _) with (4 * tau C (1 / 4) * flow C B / mass C B) by lra.
    apply le_div_iff; lra. }
  apply div_le_iff in wide; [| lra]. apply Rle_ge, div_le_iff; nra.
Qed.
