(** The threshold of 16 is sharp: for each c > 4, RBMs whose two norms multiply to c^2 take a time
    exponential in their size. S4's bound shows it, at a well-chosen k. *)
From Formal Require Export S4.

Definition growth_rate (c : R) := 2 * (ln (c / 4) + 4 / c - 1).

Lemma growth_rate_pos c : c > 4 -> growth_rate c > 0.
Proof.
  intros large. assert (0 < ln (c / 4)) by (rewrite <- ln_1; apply ln_increasing; lra).
  assert (tangent : 1 + - ln (c / 4) < exp (- ln (c / 4))) by (apply exp_ineq1; lra).
  rewrite exp_Ropp, exp_ln in tangent by lra. replace (/ (c / 4)) with (4 / c) in tangent by (field; lra).
  unfold growth_rate. lra.
Qed.

Lemma cosh_by_sinh x : cosh (2 * x) = 1 + 2 * sinh x ^ 2.
Proof.
  unfold cosh, sinh. rewrite double, !exp_Ropp, exp_plus. field. apply Rgt_not_eq, exp_pos.
Qed.

Lemma cosh_above_parabola x : 0 < x -> 1 + x ^ 2 / 2 <= cosh x.
Proof.
  intros pos. destruct (MVT_cor2 sinh cosh 0 (x / 2)) as (y & slope & _);
    [lra | intros; apply derivable_pt_lim_sinh |].
  assert (1 <= cosh y).
  { replace y with (2 * (y / 2)) by lra. rewrite cosh_by_sinh. pose proof (pow2_ge_0 (sinh (y / 2))). lra. }
  assert (above : x / 2 <= sinh (x / 2)) by (rewrite sinh_0 in slope; nra).
  replace x with (2 * (x / 2)) at 2 by lra. rewrite cosh_by_sinh. clear slope. nra.
Qed.

Section Growth.
  Variables (n : nat) (c : R).
  Hypotheses (n_units : (2 <= n)%nat) (even : Nat.Even n) (large : c > 4).
  Notation M := (two_blocks n n (c / INR n)).

  (** Tilting the coins by this much makes the estimates below meet. *)
  Let tilt := sqrt (2 * c - 8).

  Lemma tilt_facts : 0 < tilt /\ tilt * tilt = 2 * c - 8.
  Proof. split; [apply sqrt_lt_R0 | apply sqrt_sqrt]; lra. Qed.

  (** The tilted sum is (2 cosh(tilt / 2))^n >= (c / 2)^n, and one of its n + 1 terms carries its share. *)
  Lemma heavy_term : exists k, (k <= n)%nat /\
    (c / 4) ^ n <= (INR n + 1) * (binomial n k / 2 ^ n) * exp (tilt * (INR k - INR n / 2)).
  Proof.
    destruct (coins_le_term n (fun x => exp (tilt * x))) as (k & small & heavy). exists k. split; [assumption |].
    assert (0 < 2 ^ n) by (apply pow_lt; lra). apply Rmult_le_reg_r with (2 ^ n); [assumption |].
    apply Rle_trans with (coins n (fun x => exp (tilt * x))).
    - rewrite coins_exp, <- Rpow_mult_distr. apply pow_incr.
      destruct tilt_facts. pose proof (cosh_above_parabola (tilt / 2)). lra.
    - apply Rle_trans with (1 := heavy). right. field. lra.
  Qed.

  Lemma squared_heavy_term : exists k, (k <= n)%nat /\ exp (INR n * growth_rate c) / (INR n + 1) ^ 2
    <= (binomial n k / 2 ^ n) ^ 2 * exp (2 * tilt * (INR k - INR n / 2) - INR n * (tilt * tilt) / c).
  Proof.
    destruct heavy_term as (k & small & heavy). exists k. split; [assumption |].
    set (x := INR k - INR n / 2) in *. set (share := binomial n k / 2 ^ n) in *.
    set (loss := - (INR n * (tilt * tilt) / c)).
    replace (INR n * growth_rate c) with (INR n * ln (c / 4) + INR n * ln (c / 4) + loss)
      by (unfold loss, growth_rate; rewrite (proj2 tilt_facts); field; lra).
    replace (2 * tilt * x - _) with (tilt * x + tilt * x + loss) by (unfold loss; ring).
    rewrite !exp_plus, <- pow_as_exp by lra. apply div_le_iff; [pose proof (pos_INR n); nra |].
    apply Rle_trans with (((INR n + 1) * share * exp (tilt * x)) * ((INR n + 1) * share * exp (tilt * x)) * exp loss).
    - apply Rmult_le_compat_r; [left; apply exp_pos |]. apply Rmult_le_compat; try apply pow_le; lra.
    - right. ring.
  Qed.

  Lemma suitable_k : let goal := exp (INR n * growth_rate c) / (2 * (INR n + 1) ^ 2) in
    goal <= 1 / 2 \/ exists k, INR n < 2 * INR k /\ (k <= n)%nat /\ goal <= threshold_bound n k c.
  Proof.
    intros goal. destruct squared_heavy_term as (k & small & heavy), tilt_facts as (tilt_pos & _).
    assert (n_pos : 0 < INR n) by (apply lt_0_INR; lia). assert (states_pos : 0 < 2 ^ n) by (apply pow_lt; lra).
    replace (exp (INR n * _) / _) with (2 * goal) in heavy by (unfold goal; field; lra).
    set (x := INR k - INR n / 2) in *. set (share := binomial n k / 2 ^ n) in *.
    set (exponent := 2 * tilt * x - _) in heavy.
    destruct (Rle_lt_dec x 0) as [minority | majority].
    - left. assert (0 <= share <= 1).
      { pose proof (binomial_range n k). split; [apply div_nonneg | apply div_le_iff]; lra. }
      assert (0 <= INR n * (tilt * tilt) / c) by (apply div_nonneg; [repeat apply Rmult_le_pos |]; lra).
      assert (exp exponent <= 1) by (rewrite <- exp_0; apply exp_le; unfold exponent; clear heavy; nra).
      enough (share ^ 2 * exp exponent <= 1 * 1) by lra.
      apply Rmult_le_compat; auto using pow2_ge_0, Rlt_le, exp_pos. rewrite <- (pow1 2). now apply pow_incr.
    - right. exists k. repeat split; [unfold x in majority; lra | assumption |].
      (* The exponent is a tangent of c x^2 / n. *)
      assert (tangent : exponent <= c / INR n * x ^ 2).
      { replace exponent with (c / INR n * x ^ 2 - (c * x - INR n * tilt) ^ 2 / c / INR n)
          by (unfold exponent; field; lra).
        enough (0 <= (c * x - INR n * tilt) ^ 2 / c / INR n) by lra.
        repeat apply div_nonneg; try apply pow2_ge_0; lra. }
      apply exp_le, (Rmult_le_compat_l _ _ _ (pow2_ge_0 share)) in tangent.
      replace (threshold_bound n k c) with (share ^ 2 * exp (c / INR n * x ^ 2) / 2); [lra |].
      unfold threshold_bound, share. fold x. rewrite pow_add, (Nat.mul_comm 2), pow_mult. field. lra.
  Qed.

  Lemma square_blocks_need_a_step : 1 <= tau (gibbs M) (1 / 4).
  Proof.
    assert (n_pos : 0 < INR n) by (apply lt_0_INR; lia).
    assert (pos : 0 < tau (gibbs M) (1 / 4)).
    { apply Rlt_le_trans with (threshold_bound n n c); [| apply square_blocks_slow; auto; lra].
      unfold threshold_bound. rewrite binomial_all, pow1, Rmult_1_l.
      apply Rdiv_lt_0_compat; [apply exp_pos | apply pow_lt; lra]. }
    destruct (tau_attained _ _ (two_blocks_mixes n n (c / INR n))) as (t & _ & whole).
    rewrite whole in *. now apply (le_INR 1), (INR_lt 0).
  Qed.

  Lemma square_blocks_grow : tau (gibbs M) (1 / 4) >= exp (INR n * growth_rate c) / (2 * (INR n + 1) ^ 2).
  Proof.
    destruct suitable_k as [low | (k & majority & small & below)].
    - pose proof square_blocks_need_a_step. lra.
    - apply Rle_ge, Rle_trans with (1 := below), square_blocks_slow; auto; lra.
  Qed.

  Lemma square_blocks_norms : norm1 (weights M) * norm1 (transpose (weights M)) = c ^ 2.
  Proof.
    assert (n_pos : 0 < INR n) by (apply lt_0_INR; lia).
    destruct (two_blocks_norm1 n n (c / INR n)) as (-> & ->); try lia; [apply div_nonneg | field]; lra.
  Qed.
End Growth.

Theorem s4_growth (n m : nat) (c : R) : (2 <= n)%nat -> INR n = INR m -> INR n = 2 * floor (INR n / 2) -> c > 4 ->
  let rate := 2 * (ln (c / 4) + 4 / c - 1) in
  exists w a b, let M := rbm n m w a b in
    mixes (gibbs M) (1 / 4) /\ tau (gibbs M) (1 / 4) >= exp (INR n * rate) / (2 * (INR n + 1) ^ 2)
    /\ rate > 0 /\ norm1 (weights M) * norm1 (transpose (weights M)) = c ^ 2.
Proof.
  intros n_units <-%INR_eq even%even_by_floor large.
  exists (block_weights n n (c / INR n)), (fun _ => 0), (fun _ => 0). repeat apply conj.
  - apply two_blocks_mixes.
  - now apply square_blocks_grow.
  - now apply growth_rate_pos.
  - now apply square_blocks_norms.
Qed.
