(** The rise of tanh over a short interval is, up to third order, the trapezoid rule for sech^2. *)
From Formal Require Export Tanh.

Definition sech (x : R) := / cosh x.

Lemma cosh_squared x : cosh x ^ 2 = 1 + sinh x ^ 2.
Proof. unfold cosh, sinh. rewrite exp_Ropp. pose proof (exp_pos x). field. lra. Qed.

Lemma cosh_at_least_1 x : 1 <= cosh x.
Proof.
  pose proof (cosh_squared x). pose proof (pow2_ge_0 (sinh x)).
  assert (0 < cosh x) by (unfold cosh; pose proof (exp_pos x); pose proof (exp_pos (- x)); lra). nra.
Qed.

Lemma sech_range x : 0 < sech x <= 1.
Proof.
  pose proof (cosh_at_least_1 x). unfold sech. split; [apply Rinv_0_lt_compat; lra |].
  rewrite <- (Rmult_1_l (/ _)). apply (div_le_iff 1); lra.
Qed.

Lemma sech_squared x : sech x ^ 2 = 1 - tanh x ^ 2.
Proof.
  pose proof (cosh_at_least_1 x). unfold sech, tanh.
  transitivity ((cosh x ^ 2 - sinh x ^ 2) / cosh x ^ 2); [rewrite cosh_squared at 1 |]; field; lra.
Qed.

(** * Taylor's bounds on [0, 1], by integrating inequalities *)

Lemma integrate (f f' : R -> R) x : (forall y, exists l, derivable_pt_lim f y l /\ l = f' y) ->
  f 0 = 0 -> 0 <= x <= 1 -> (forall y, 0 <= y <= 1 -> 0 <= f' y) -> 0 <= f x.
Proof.
  intros derivative start ([positive | <-] & small) rising; [| lra].
  destruct (MVT_cor2 f f' 0 x positive) as (y & increase & between).
  - intros y _. now destruct (derivative y) as (l & ? & <-).
  - assert (0 <= f' y) by (apply rising; lra). nra.
Qed.

(** Differentiates a polynomial in y, sinh y and cosh y. *)
Ltac differentiate := lazymatch goal with
  | |- derivable_pt_lim (fun y => y) _ _ => apply derivable_pt_lim_id
  | |- derivable_pt_lim (fun _ => ?c) _ _ => apply (derivable_pt_lim_const c)
  | |- derivable_pt_lim (fun y => y ^ _) _ _ => apply derivable_pt_lim_pow
  | |- derivable_pt_lim (fun y => @?f y + @?g y) _ _ => apply (derivable_pt_lim_plus f g); differentiate
  | |- derivable_pt_lim (fun y => @?f y - @?g y) _ _ => apply (derivable_pt_lim_minus f g); differentiate
  | |- derivable_pt_lim (fun y => @?f y * @?g y) _ _ => apply (derivable_pt_lim_mult f g); differentiate
  | |- derivable_pt_lim (fun y => sinh y) _ _ => apply derivable_pt_lim_sinh
  | |- derivable_pt_lim (fun y => cosh y) _ _ => apply derivable_pt_lim_cosh
  end.

(** Reduces 0 <= f x to 0 <= f' on [0, 1]. *)
Ltac by_derivative f f' := apply (integrate f f');
  [intros y; eexists; split; [differentiate | pose proof (cosh_squared y); simpl; lra]
  | rewrite ?sinh_0, ?cosh_0; lra | assumption | intros y inside].

Lemma sinh_at_least x : 0 <= x <= 1 -> x <= sinh x.
Proof.
  intros range. enough (0 <= sinh x - x) by lra.
  by_derivative (fun y => sinh y - y) (fun y => cosh y - 1). pose proof (cosh_at_least_1 y). lra.
Qed.

Lemma cosh_at_least x : 0 <= x <= 1 -> 1 + / 2 * x ^ 2 <= cosh x.
Proof.
  intros range. enough (0 <= cosh x - 1 - / 2 * x ^ 2) by lra.
  by_derivative (fun y => cosh y - 1 - / 2 * y ^ 2) (fun y => sinh y - y).
  pose proof (sinh_at_least y inside). lra.
Qed.

Lemma cosh_at_most_2 x : 0 <= x <= 1 -> cosh x <= 2.
Proof.
  intros range. pose proof exp_le_3. pose proof (exp_le x 1). pose proof (exp_le (- x) 0). rewrite exp_0 in *.
  unfold cosh. lra.
Qed.

(** Integrating twice improves a bound on sinh. *)
Lemma sinh_improved k : (forall x, 0 <= x <= 1 -> sinh x <= k * x) ->
  forall x, 0 <= x <= 1 -> sinh x <= x + k / 6 * x ^ 3.
Proof.
  intros linear. assert (quadratic : forall x, 0 <= x <= 1 -> 0 <= 1 + k / 2 * x ^ 2 - cosh x).
  { intros x range. by_derivative (fun y => 1 + k / 2 * y ^ 2 - cosh y) (fun y => k * y - sinh y).
    specialize (linear y inside). lra. }
  intros x range. enough (0 <= x + k / 6 * x ^ 3 - sinh x) by lra.
  by_derivative (fun y => y + k / 6 * y ^ 3 - sinh y) (fun y => 1 + k / 2 * y ^ 2 - cosh y). auto.
Qed.

Lemma sinh_squared_at_most x : 0 <= x <= 1 -> sinh x ^ 2 <= x ^ 2 * cosh x.
Proof.
  assert (first : forall x, 0 <= x <= 1 -> sinh x <= 2 * x).
  { intros u range. enough (0 <= 2 * u - sinh u) by lra.
    by_derivative (fun y => 2 * y - sinh y) (fun y => 2 - cosh y). pose proof (cosh_at_most_2 y inside). lra. }
  assert (second : forall x, 0 <= x <= 1 -> sinh x <= 4 / 3 * x).
  { intros u range. pose proof (sinh_improved 2 first u range). assert (u ^ 2 <= 1) by nra. nra. }
  intros range. pose proof (sinh_improved _ second x range). pose proof (sinh_at_least x range).
  apply Rle_trans with (x ^ 2 * (1 + 2 / 9 * x ^ 2) ^ 2); [rewrite <- Rpow_mult_distr; apply pow_incr; lra |].
  apply Rmult_le_compat_l, Rle_trans with (2 := cosh_at_least x range); [apply pow2_ge_0 |].
  assert (0 <= x ^ 2 <= 1) by nra. set (square := x ^ 2) in *. nra.
Qed.

Lemma sinh_cosh_bounds x : 0 <= x <= 1 -> 2 / 3 * x ^ 3 <= sinh x * cosh x - x <= 2 / 3 * x ^ 3 * cosh x.
Proof.
  intros range. split.
  - enough (0 <= sinh x * cosh x - x - 2 / 3 * x ^ 3) by lra.
    by_derivative (fun y => sinh y * cosh y - y - 2 / 3 * y ^ 3) (fun y => 2 * sinh y ^ 2 - 2 * y ^ 2).
    pose proof (sinh_at_least y inside). nra.
  - enough (0 <= 2 / 3 * x ^ 3 * cosh x - sinh x * cosh x + x) by lra.
    by_derivative (fun y => 2 / 3 * y ^ 3 * cosh y - sinh y * cosh y + y)
      (fun y => 2 * y ^ 2 * cosh y + 2 / 3 * (y ^ 3 * sinh y) - 2 * sinh y ^ 2).
    pose proof (sinh_at_least y inside). pose proof (sinh_squared_at_most y inside).
    assert (0 <= y ^ 3 * sinh y) by (apply Rmult_le_pos; [apply pow_le |]; lra). lra.
Qed.

(** * The error of the trapezoid rule *)

Definition trapezoid_error (theta J : R) := let up := sech (theta + J) in let down := sech (theta - J) in
  (tanh (theta + J) - tanh (theta - J) - J * (up ^ 2 + down ^ 2)) / (up + down).

Lemma rise_of_tanh theta J : tanh (theta + J) - tanh (theta - J)
  = J * (sech (theta + J) ^ 2 + sech (theta - J) ^ 2)
  + trapezoid_error theta J * (sech (theta + J) + sech (theta - J)).
Proof.
  unfold trapezoid_error. pose proof (sech_range (theta + J)). pose proof (sech_range (theta - J)). field. lra.
Qed.

Lemma trapezoid_error_formula theta J : let z := sech theta in trapezoid_error theta J
  = z * ((sinh J * cosh J - J) / cosh J - 2 * J * (1 - z ^ 2) * (sinh J ^ 2 / (cosh J * (1
  + sinh J ^ 2 * z ^ 2)))).
Proof.
  unfold trapezoid_error, sech, tanh, sinh, cosh, Rminus. rewrite !exp_Ropp, !exp_plus, !exp_Ropp.
  pose proof (exp_pos theta) as u_pos. pose proof (exp_pos J) as w_pos.
  set (u := exp theta) in *. set (w := exp J) in *.
  assert (0 < u * u /\ 0 < w * w /\ 0 < u * w * (u * w)) as (? & ? & ?)
    by (repeat split; auto using Rmult_lt_0_compat).
  assert (0 < (w * (u * u + 1)) ^ 2) by (apply pow_lt, Rmult_lt_0_compat; lra).
  pose proof (pow2_ge_0 ((w * w - 1) * u)).
  assert (0 < u * w * (u * u + w * w + u * w * (u * w) + 1)) by (repeat apply Rmult_lt_0_compat; lra).
  field. repeat split; lra.
Qed.

Theorem trapezoid_error_small theta J : Rabs J <= 1 -> Rabs (trapezoid_error theta J) <= 2 / 3 * Rabs J ^ 3.
Proof.
  assert (positive : forall J, 0 <= J <= 1 -> Rabs (trapezoid_error theta J) <= 2 / 3 * J ^ 3).
  { clear J. intros J range. rewrite trapezoid_error_formula. pose proof (sech_range theta) as z_range.
    set (z := sech theta) in *. set (e := _ / cosh J). set (q := sinh J ^ 2 / _).
    pose proof (cosh_at_least_1 J). pose proof (pow_le J 3 (proj1 range)).
    assert (e_range : J ^ 3 / 3 <= e <= 2 / 3 * J ^ 3).
    { pose proof (sinh_cosh_bounds J range). pose proof (cosh_at_most_2 J range).
      split; [apply le_div_iff | apply div_le_iff]; nra. }
    assert (q_range : 0 <= q <= J ^ 2).
    { pose proof (Rmult_le_pos _ _ (pow2_ge_0 (sinh J)) (pow2_ge_0 z)). set (extra := sinh J ^ 2 * z ^ 2) in *.
      split; [apply div_nonneg; [apply pow2_ge_0 | nra] |]. apply div_le_iff; [nra |].
      apply (Rle_trans _ _ _ (sinh_squared_at_most J range)), Rmult_le_compat_l; [apply pow2_ge_0 | nra]. }
    clearbody e q z. assert (weight : 0 <= 2 * J * (1 - z ^ 2)) by (apply Rmult_le_pos; nra).
    pose proof (Rmult_le_pos _ _ weight (proj1 q_range)).
    pose proof (Rmult_le_compat_l _ _ _ weight (proj2 q_range)).
    assert (cubic : - (2 / 3) <= z * (2 * z ^ 2 - 5 / 3)).
    { assert (0 <= (z - 1 / 2) ^ 2 * (z + 1)) by (apply Rmult_le_pos; [apply pow2_ge_0 | lra]). lra. }
    apply Rabs_le. split.
    - apply Rle_trans with (J ^ 3 * (z * (2 * z ^ 2 - 5 / 3)));
        [rewrite Ropp_mult_distr_l, Rmult_comm; now apply Rmult_le_compat_l |].
      apply Rle_trans with (z * (J ^ 3 * (2 * z ^ 2 - 5 / 3))); [lra | apply Rmult_le_compat_l; lra].
    - apply Rle_trans with (z * (2 / 3 * J ^ 3)); [apply Rmult_le_compat_l; lra |].
      rewrite <- Rmult_1_l. apply Rmult_le_compat_r; lra. }
  intros small.
  replace (Rabs (trapezoid_error theta J)) with (Rabs (trapezoid_error theta (Rabs J))); auto using Rabs_pos.
  unfold Rabs at 2. destruct Rcase_abs; [| reflexivity]. rewrite <- Rabs_Ropp. f_equal. unfold trapezoid_error.
  replace (theta - - J) with (theta + J) by ring. fold (theta - J).
  pose proof (sech_range (theta + J)). pose proof (sech_range (theta - J)). field. lra.
Qed.
