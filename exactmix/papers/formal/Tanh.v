(** The hyperbolic tangent on the non-negative numbers. *)
From Formal Require Export Numbers.

Lemma tanh_as_exp x : tanh x = (exp (2 * x) - 1) / (exp (2 * x) + 1).
Proof.
  unfold tanh, sinh, cosh. replace (2 * x) with (x + x) by ring. rewrite exp_plus, exp_Ropp.
  pose proof (exp_pos x). field. split; nra.
Qed.

Lemma exp_ge_1 x : 0 <= x -> 1 <= exp x.
Proof. rewrite <- exp_0. apply exp_le. Qed.

Lemma tanh_zero : tanh 0 = 0.
Proof. rewrite tanh_as_exp, Rmult_0_r, exp_0. lra. Qed.

Lemma tanh_nonneg x : 0 <= x -> 0 <= tanh x.
Proof. intros nonneg. pose proof (exp_ge_1 (2 * x)). rewrite tanh_as_exp. apply div_nonneg; lra. Qed.

Lemma tanh_subadditive x y : 0 <= x -> 0 <= y -> tanh (x + y) <= tanh x + tanh y.
Proof.
  intros x_nonneg y_nonneg. rewrite !tanh_as_exp, Rmult_plus_distr_l, exp_plus.
  assert (1 <= exp (2 * x) /\ 1 <= exp (2 * y)) as [u_large v_large] by (split; apply exp_ge_1; lra).
  set (u := exp (2 * x)) in *. set (v := exp (2 * y)) in *.
  assert (1 <= u * v) by nra.
  assert (0 <= (u * v - 1) * (u - 1) * (v - 1) / ((u + 1) * (v + 1) * (u * v + 1))) as gap.
  { apply div_nonneg; repeat apply Rmult_le_pos; lra. }
  apply Rminus_le, Ropp_le_cancel. rewrite Ropp_0. apply (Rle_trans _ _ _ gap), Req_le. field. lra.
Qed.

Lemma tanh_of_sum {X} (l : list X) f : (forall x, 0 <= f x) -> tanh (sum l f) <= sum l (fun x => tanh (f x)).
Proof.
  intros nonneg. induction l as [| x l IH]; simpl; [rewrite tanh_zero; lra |].
  eapply Rle_trans; [apply tanh_subadditive; auto using sum_nonneg | lra].
Qed.

(** x cosh x - sinh x starts at 0, and has the derivative x sinh x. *)
Lemma tanh_below_identity x : 0 <= x -> tanh x <= x.
Proof.
  intros [positive | <-]; [| rewrite tanh_zero; lra].
  destruct (MVT_cor2 (id * cosh - sinh)%F (fun y => y * sinh y) 0 x positive) as (y & increase & between).
  { intros y _. replace (y * sinh y) with (1 * cosh y + id y * sinh y - cosh y) by (unfold id; ring).
    apply derivable_pt_lim_minus; [apply derivable_pt_lim_mult |];
      auto using derivable_pt_lim_id, derivable_pt_lim_cosh, derivable_pt_lim_sinh. }
  unfold minus_fct, mult_fct, id in increase. rewrite sinh_0 in increase.
  assert (0 < sinh y) by (rewrite <- sinh_0; apply sinh_lt; lra).
  assert (0 <= y * sinh y * (x - 0)) by (apply Rmult_le_pos; nra).
  assert (0 < cosh x) by (unfold cosh; pose proof (exp_pos x); pose proof (exp_pos (- x)); lra).
  unfold tanh. apply (div_le_iff (sinh x)); lra.
Qed.
