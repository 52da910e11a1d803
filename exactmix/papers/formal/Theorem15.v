(** The repairs of Theorem 15 and of the poster's Theorem 2: with strong weights, the chain seldom
    leaves the visible layer 1, ..., 1, 0, ..., 0. *)
From Formal Require Export TwoBlocks Theorem14.

(** If each of n coins has log-odds y, all of them show heads with probability 1 - n exp(-y) or more. *)
Lemma all_heads n y : 1 - INR n * exp (- y)
  <= coins n (fun x => exp (y * x) * indicator (x = INR n / 2)) / coins n (fun x => exp (y * x) * 1).
Proof.
  rewrite (coins_ext _ (fun x => _ * 1) (fun x => exp (y * x))), coins_exp by (intros; ring).
  set (u := exp (- y)).
  assert (one_coin : 0 < 2 * cosh (y / 2) <= exp (y / 2 + u)).
  { unfold cosh. replace (- (y / 2)) with (y / 2 + - y) by lra. rewrite !exp_plus. fold u.
    pose proof (exp_pos (y / 2)). pose proof (exp_pos (- y) : 0 < u). pose proof (exp_ineq1_le u). nra. }
  apply Rle_trans with (exp (- (INR n * u))); [pose proof (exp_ineq1_le (- (INR n * u))); lra |].
  apply le_div_iff; [now apply pow_lt |].
  apply Rle_trans with (exp (- (INR n * u)) * exp (y / 2 + u) ^ n).
  - apply Rmult_le_compat_l; [left; apply exp_pos | apply pow_incr; lra].
  - eapply Rle_trans; [| apply (coins_ge_term n n); [| lia]].
    + rewrite binomial_all, indicator_yes, Rmult_1_l, Rmult_1_r by lra.
      rewrite pow_as_exp, ln_exp, <- exp_plus by apply exp_pos. apply exp_le. lra.
    + intros x. apply Rmult_le_pos; [left; apply exp_pos | apply indicator_range].
Qed.

Lemma mean_normalised {X} (l : list X) w f :
  mean l (fun x => w x / sum l w) f = sum l (fun x => w x * f x) / sum l (fun x => w x * 1).
Proof.
  rewrite (sum_scale_r l 1), Rmult_1_r, <- sum_div. apply sum_ext; intros. lra.
Qed.

Section Escape.
  Variables (n m : nat) (r : R).
  Hypotheses (n_even : Nat.Even n) (m_even : Nat.Even m).
  Notation M := (two_blocks n m r).
  Notation aligned := (with_lead n (fun x => x = INR n / 2)).
  Let visible_slip := INR n * exp (- (r * (INR m / 2))).
  Let hidden_slip := INR m * exp (- (r * (INR n / 2))).

  Local Hint Resolve two_blocks_values h_given_is_law v_given_is_law : core.

  Lemma hidden_aligns v : lead n v = INR n / 2 ->
    1 - hidden_slip <= given_v M (fun h => indicator (lead m h = INR m / 2)) v.
  Proof.
    intros full. unfold given_v, h_given. rewrite (mean_normalised _ (weight M v)).
    rewrite (sum_over_hidden n m r m_even v (fun y => indicator (y = _))).
    rewrite (sum_over_hidden n m r m_even v (fun _ => 1)), full. apply all_heads.
  Qed.

  Lemma visible_aligns h : lead m h = INR m / 2 ->
    1 - visible_slip <= given_h M (fun v => indicator (lead n v = INR n / 2)) h.
  Proof.
    intros full. unfold given_h, v_given. rewrite (mean_normalised _ (fun v => weight M v h)).
    rewrite (sum_over_visible n m r n_even h (fun x => indicator (x = _))).
    rewrite (sum_over_visible n m r n_even h (fun _ => 1)), full. apply all_heads.
  Qed.

  Lemma stays_aligned x : aligned x ->
    1 - hidden_slip - visible_slip <= mean (states (gibbs M)) (step (gibbs M) x) (fun y => indicator (aligned y)).
  Proof.
    intros full%hidden_aligns. rewrite gibbs_step_mean.
    apply Rle_trans with (given_v M (fun h => indicator (lead m h = INR m / 2) - visible_slip) (fst x)).
    - unfold given_v in *. rewrite mean_minus, mean_const by auto. lra.
    - apply mean_le; [auto |]. intros h _.
      destruct (indicator_cases (lead m h = INR m / 2)) as [(? & ->) | (_ & ->)]; [now apply visible_aligns |].
      apply mean_at_least; [auto |]. intros v _. pose proof (indicator_range (aligned (v, h))).
      assert (0 <= visible_slip) by (apply Rmult_le_pos; [apply pos_INR | left; apply exp_pos]). lra.
  Qed.

  Lemma aligned_flow : flow (gibbs M) aligned <= (visible_slip + hidden_slip) * mass (gibbs M) aligned.
  Proof.
    pose proof (gibbs_is_chain M (two_blocks_values n m r)) as valid.
    unfold mass. rewrite <- mean_scale. apply mean_le; [apply valid |]. intros x member.
    destruct (indicator_cases (aligned x)) as [(?%stays_aligned & ->) | (_ & ->)]; [| lra].
    erewrite mean_ext by (intros; apply indicator_not).
    rewrite mean_minus, mean_const by now apply valid. lra.
  Qed.

  Lemma slow_by_escape : (1 <= n)%nat -> 1 <= 4 * tau (gibbs M) (1 / 4) * (visible_slip + hidden_slip).
  Proof.
    intros some%lt_0_INR.
    assert (small : mass (gibbs M) aligned <= 1 / 2) by (apply mass_at_most_half; auto; intros; lra).
    assert (pos : 0 < mass (gibbs M) aligned).
    { eapply Rlt_le_trans; [| apply (mass_ge_term n m r n_even m_even _ n); [lia | lra]].
      rewrite binomial_all, Rmult_1_l. apply Rdiv_lt_0_compat; auto using lead_weight_pos, partition_pos. }
    apply bottleneck in small; auto using gibbs_is_chain, two_blocks_mixes.
    apply Rmult_le_reg_r with (1 := pos). rewrite Rmult_1_l, (Rmult_assoc (4 * _)).
    apply Rle_trans with (1 := small), Rmult_le_compat_l, aligned_flow.
    pose proof (tau_nonneg (gibbs M) (1 / 4)). lra.
  Qed.
End Escape.

Section Construction.
  Variables (n m : nat) (T : R).
  Hypotheses (n_units : (2 <= n)%nat) (m_units : (2 <= m)%nat).
  Hypotheses (n_even : INR n = 2 * floor (INR n / 2)) (m_even : INR m = 2 * floor (INR m / 2)).
  Hypothesis long_enough : 1 / (4 * (INR n + INR m)) <= T.
  Notation scale := (4 * T * (INR n + INR m)).
  Notation r := (2 / Rmin (INR n) (INR m) * ln scale).

  Lemma construction_signs : 0 < INR n /\ 0 < INR m /\ 1 <= scale /\ 0 <= r.
  Proof.
    assert (0 < INR n /\ 0 < INR m) as (? & ?) by (split; apply lt_0_INR; lia).
    apply div_le_iff in long_enough; [| lra]. repeat split; try lra.
    apply Rmult_le_pos; [apply div_nonneg; by_cases |]. rewrite <- ln_1. apply ln_le; lra.
  Qed.

  Lemma unit_slip size : Rmin (INR n) (INR m) <= size -> exp (- (r * (size / 2))) <= / scale.
  Proof.
    intros large. destruct construction_signs as (? & ? & ? & ?).
    rewrite <- (exp_ln scale) at 2 by lra. rewrite <- exp_Ropp. apply exp_le, Ropp_le_contravar.
    apply Rle_trans with (r * (Rmin (INR n) (INR m) / 2)); [right; field; by_cases | apply Rmult_le_compat_l; lra].
  Qed.

  Lemma construction_is_slow : tau (gibbs (two_blocks n m r)) (1 / 4) >= T.
  Proof.
    destruct construction_signs as (n_pos & m_pos & scale_large & _). assert (T_pos : 0 < T) by nra.
    set (time := tau _ _).
    assert (slow : 1 <= 4 * time * (INR n * / scale + INR m * / scale)).
    { eapply Rle_trans; [apply (slow_by_escape n m r); auto using even_by_floor; lia |].
      apply Rmult_le_compat_l; [pose proof (tau_nonneg _ _ : 0 <= time); lra |].
      apply Rplus_le_compat; apply Rmult_le_compat_l; auto using pos_INR, unit_slip, Rmin_l, Rmin_r. }
    replace (4 * time * _) with (time / T) in slow by (field; lra). apply le_div_iff in slow; lra.
  Qed.

  Theorem theorem_15_repaired : exists w a b, let M := rbm n m w a b in
    mixes (gibbs M) (1 / 4) /\ tau (gibbs M) (1 / 4) >= T
    /\ normmax (weights M) <= 2 / Rmin (INR n) (INR m) * ln (4 * T * (INR n + INR m))
    /\ every (fun x => x = 0) (column n a) /\ every (fun x => x = 0) (column m b).
  Proof.
    exists (block_weights n m r), (fun _ => 0), (fun _ => 0). repeat apply conj; try apply zero_biases.
    - apply two_blocks_mixes.
    - apply construction_is_slow.
    - apply two_blocks_normmax, construction_signs.
  Qed.

  Theorem poster_theorem_2_repaired :
    let cap := 2 * Rmax (INR n) (INR m) / Rmin (INR n) (INR m) * ln (4 * T * (INR n + INR m)) in
    exists w a b, let M := rbm n m w a b in
    mixes (gibbs M) (1 / 4) /\ tau (gibbs M) (1 / 4) >= T
    /\ norm1 (weights M) <= cap /\ norm1 (transpose (weights M)) <= cap
    /\ every (fun x => x = 0) (column n a) /\ every (fun x => x = 0) (column m b).
  Proof.
    intros cap. destruct construction_signs as (_ & _ & _ & nonneg).
    replace cap with (Rmax (INR n) (INR m) * r) by (unfold cap; lra).
    destruct (two_blocks_norm1 n m r) as (columns & rows); try (assumption || lia).
    exists (block_weights n m r), (fun _ => 0), (fun _ => 0). fold (two_blocks n m r). cbv zeta.
    rewrite columns, rows.
    auto 8 using two_blocks_mixes, construction_is_slow, zero_biases, Rmult_le_compat_r, Rmax_l, Rmax_r.
  Qed.
End Construction.
