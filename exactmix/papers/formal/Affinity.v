(** The affinity of two laws (Bhattacharyya's coefficient). It bounds their total variation, it
    multiplies over independent units, and it is large when their ratio is nearly constant. *)
From Formal Require Export Laws Tanh.

Lemma le_of_squares x y : 0 <= y -> x ^ 2 <= y ^ 2 -> x <= y.
Proof. intros. nra. Qed.

Lemma cauchy_schwarz {X} (l : list X) f g :
  sum l (fun x => f x * g x) ^ 2 <= sum l (fun x => f x ^ 2) * sum l (fun x => g x ^ 2).
Proof.
  assert (sum l (fun x => sum l (fun y => 2 * (f x * g x) * (f y * g y)))
    <= sum l (fun x => sum l (fun y => f x ^ 2 * g y ^ 2) + sum l (fun y => g x ^ 2 * f y ^ 2))) as termwise.
  { apply sum_le; intros x _. rewrite <- sum_plus. apply sum_le; intros y _.
    pose proof (pow2_ge_0 (f x * g y - g x * f y)). lra. }
  rewrite sum_plus, !sum_times_sum, sum_scale_l in termwise. lra.
Qed.

Section Affinity.
  Context {X : Type} (outcomes : list X) (p q : X -> R).
  Definition affinity := sum outcomes (fun x => sqrt (p x) * sqrt (q x)).
  Definition separation := 1 - affinity ^ 2.

  Hypotheses (p_law : is_law outcomes p) (q_law : is_law outcomes q).

  Lemma sum_of_quadratic a b c :
    sum outcomes (fun x => a * sqrt (p x) ^ 2 + b * (sqrt (p x) * sqrt (q x)) + c * sqrt (q x) ^ 2)
    = a + b * affinity + c.
  Proof.
    destruct p_law as [p_nonneg p_total], q_law as [q_nonneg q_total].
    rewrite !sum_plus, !sum_scale_l, (sum_ext _ (fun x => sqrt (p x) ^ 2) p),
      (sum_ext _ (fun x => sqrt (q x) ^ 2) q)
      by auto using pow2_sqrt.
    rewrite p_total, q_total. unfold affinity. ring.
  Qed.

  (** Apply Cauchy-Schwarz to |p - q| = |sqrt p - sqrt q| (sqrt p + sqrt q). *)
  Lemma TV_squared_le_separation : TV outcomes p q ^ 2 <= separation.
  Proof.
    pose proof (cauchy_schwarz outcomes
      (fun x => Rabs (sqrt (p x) - sqrt (q x))) (fun x => sqrt (p x) + sqrt (q x))) as bound; cbv beta in bound.
    replace (sum _ (fun x => Rabs _ ^ 2)) with (1 + -2 * affinity + 1) in bound
      by (rewrite <- sum_of_quadratic; apply sum_ext; intros; rewrite pow2_abs; ring).
    replace (sum _ (fun x => (_ + _) ^ 2)) with (1 + 2 * affinity + 1) in bound
      by (rewrite <- sum_of_quadratic; apply sum_ext; intros; ring).
    rewrite (sum_ext _ _ (fun x => Rabs (p x - q x))) in bound; [unfold TV, separation; lra |].
    intros x member. pose proof (sqrt_pos (p x)). pose proof (sqrt_pos (q x)).
    rewrite <- (Rabs_pos_eq (sqrt (p x) + sqrt (q x))), <- Rabs_mult by lra. f_equal.
    pose proof (sqrt_sqrt _ (proj1 p_law x member)). pose proof (sqrt_sqrt _ (proj1 q_law x member)). lra.
  Qed.

  Lemma separation_range : 0 <= separation <= 1.
  Proof.
    pose proof TV_squared_le_separation. pose proof (pow2_ge_0 (TV outcomes p q)).
    pose proof (pow2_ge_0 affinity). unfold separation in *. lra.
  Qed.

  (** If sqrt (p / q) stays between r and s r, then (sqrt p - r sqrt q) (s r sqrt q - sqrt p) >= 0.
      Sum that over the outcomes. *)
  Lemma separation_of_bounded_ratio r s : 0 < r -> 0 < s ->
    (forall x, In x outcomes -> r * sqrt (q x) <= sqrt (p x) <= s * r * sqrt (q x)) ->
    separation <= ((s - 1) / (s + 1)) ^ 2.
  Proof.
    intros r_pos s_pos between.
    assert (0 <= -1 + (s + 1) * r * affinity + - (s * r ^ 2)) as summed.
    { rewrite <- sum_of_quadratic. apply sum_nonneg; intros x [low high]%between.
      assert (0 <= (sqrt (p x) - r * sqrt (q x)) * (s * r * sqrt (q x) - sqrt (p x)))
        by (apply Rmult_le_pos; lra).
      lra. }
    assert (0 < r ^ 2) as square_pos by now apply pow_lt.
    assert ((1 + s * r ^ 2) ^ 2 <= ((s + 1) * r * affinity) ^ 2) by (apply pow_incr; split; [nra | lra]).
    assert (4 * s <= affinity ^ 2 * (s + 1) ^ 2) as large.
    { apply (Rmult_le_reg_r _ _ _ square_pos). pose proof (pow2_ge_0 (1 - s * r ^ 2)). lra. }
    apply div_le_iff in large; [| apply pow_lt; lra].
    replace (((s - 1) / (s + 1)) ^ 2) with (1 - 4 * s / (s + 1) ^ 2) by (field; lra).
    unfold separation. lra.
  Qed.

  (** If log (p / q) stays in an interval of length [width], the laws are within tanh (width / 4). *)
  Lemma separation_le_tanh log_ratio width :
    (forall x, In x outcomes -> p x = exp (log_ratio x) * q x) ->
    (forall x y, In x outcomes -> In y outcomes -> log_ratio x - log_ratio y <= width) ->
    separation <= tanh (width / 4) ^ 2.
  Proof.
    intros ratio narrow. set (low := inf (fun r => exists x, In x outcomes /\ r = log_ratio x)).
    rewrite tanh_as_exp. apply (separation_of_bounded_ratio (exp (low / 2))); try apply exp_pos.
    intros x member.
    assert (forall r, (exists y, In y outcomes /\ r = log_ratio y) -> log_ratio x - width <= r) as below.
    { intros r (y & other & ->). specialize (narrow x y member other). lra. }
    assert (low <= log_ratio x) by (apply (inf_le _ _ _ below); eauto).
    assert (log_ratio x - width <= low) by (apply inf_ge; eauto).
    replace (sqrt (p x)) with (exp (log_ratio x / 2) * sqrt (q x)).
    - rewrite <- exp_plus. split; apply Rmult_le_compat_r, exp_le; auto using sqrt_pos; lra.
    - rewrite ratio, sqrt_mult_alt by auto using Rlt_le, exp_pos. f_equal.
      symmetry. apply sqrt_lem_1; auto using Rlt_le, exp_pos. rewrite <- exp_plus. f_equal. lra.
  Qed.
End Affinity.
