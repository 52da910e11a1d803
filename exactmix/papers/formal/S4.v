(** S4: the two-block RBM is slow at much smaller weights than Theorem 15's.
    The bottleneck is the set of states whose visible layer has a positive lead. *)
From Formal Require Export TwoBlocks Theorem14.

Lemma flow_le_crossing M (A B : layer -> Prop) : (1 <= values M)%nat ->
  flow (gibbs M) (fun x => A (fst x))
  <= sum (visibles M) (fun v => sum (hiddens M) (fun h =>
       weight M v h * (indicator (A v) * indicator (~ B h) + indicator (~ A v) * indicator (B h)))) / partition M.
Proof.
  (* A step from (v, h) in A to (v', h') outside passes (v, h') and (v', h'), and each has law pi.
     At one of the two, A and B disagree. *)
  intros some_value. unfold flow. rewrite gibbs_pi_mean.
  apply Rmult_le_compat_r; [left; now apply Rinv_0_lt_compat, partition_pos |].
  set (out := given_h M (fun v => indicator (~ A v))).
  rewrite (sum_ext _ _ (fun v => sum (hiddens M) (fun h => weight M v h * (indicator (A v) * out h)))).
  2: { intros v _. rewrite <- (redraw_hidden M v (fun h => _ * out h)). apply sum_ext; intros h _.
       now rewrite gibbs_step_mean, mean_scale. }
  rewrite !(sum_swap (visibles M)). apply sum_le; intros h _.
  assert (out_range : 0 <= out h <= 1).
  { apply mean_between; [now apply v_given_is_law | intros; apply indicator_range]. }
  rewrite indicator_not. destruct (indicator_cases (B h)) as [(_ & ->) | (_ & ->)].
  - apply Rle_trans with (sum (visibles M) (fun v => weight M v h * out h)).
    + apply sum_le; intros v _. apply Rmult_le_compat_l; [left; apply weight_pos |].
      pose proof (indicator_range (A v)). nra.
    + unfold out, given_h. rewrite redraw_visible by assumption. apply sum_le; intros. lra.
  - apply sum_le; intros v _. apply Rmult_le_compat_l; [left; apply weight_pos |].
    pose proof (indicator_range (A v)). nra.
Qed.

(** At most half of a layer's states have a positive lead. *)
Lemma count_ahead n : Nat.Even n -> exists ahead, 2 * ahead <= 2 ^ n
  /\ sum (layers 2 n) (fun v => indicator (0 < lead n v)) = ahead
  /\ sum (layers 2 n) (fun v => indicator (~ 0 < lead n v)) = 2 ^ n - ahead.
Proof.
  intros even. exists (sum (layers 2 n) (fun v => indicator (0 < lead n v))). repeat split.
  - rewrite (sum_leads n (fun x => indicator (0 < x))), <- coins_one by assumption.
    rewrite (coins_ext _ _ (fun x => 1 * indicator (0 < x))) by (intros; ring).
    apply (coins_half n (fun _ => 1)); intros; lra.
  - rewrite <- coins_one, <- sum_leads, <- sum_minus by assumption. apply sum_ext; intros. apply indicator_not.
Qed.

Section Majority.
  Variables (n m : nat) (r : R).
  Hypotheses (n_even : Nat.Even n) (m_even : Nat.Even m) (r_nonneg : 0 <= r).
  Notation M := (two_blocks n m r).
  Notation ahead := (with_lead n (Rlt 0)).

  (** States with exactly one positive lead weigh 1 at most, and are at most half of all. *)
  Lemma majority_flow : flow (gibbs M) ahead <= 2 ^ n * 2 ^ m / 2 / partition M.
  Proof.
    set (A v := 0 < lead n v). set (B h := 0 < lead m h).
    apply Rle_trans with (1 := flow_le_crossing M A B (two_blocks_values n m r)).
    apply Rmult_le_compat_r; [left; apply Rinv_0_lt_compat, partition_pos, two_blocks_values |].
    apply Rle_trans with (sum (layers 2 n) (fun v => sum (layers 2 m) (fun h =>
      indicator (A v) * indicator (~ B h) + indicator (~ A v) * indicator (B h)))).
    - apply sum_le; intros v _. apply sum_le; intros h _.
      assert (light : lead n v * lead m h <= 0 -> weight M v h <= 1).
      { intros opposed. rewrite two_blocks_weight, <- exp_0. apply exp_le. nra. }
      rewrite !indicator_not.
      destruct (indicator_cases (A v)) as [(? & ->) | (? & ->)], (indicator_cases (B h)) as [(? & ->) | (? & ->)];
        unfold A, B in *; nra.
    - erewrite sum_ext by (intros; apply sum_plus). rewrite sum_plus, !sum_times_sum. unfold A, B.
      destruct (count_ahead n n_even) as (a & ? & -> & ->), (count_ahead m m_even) as (b & ? & -> & ->). nra.
  Qed.

  (** Count the states in which k visible and l hidden units agree with the pattern. *)
  Theorem slow_by_majority k l : INR n < 2 * INR k -> (k <= n)%nat -> (l <= m)%nat ->
    binomial n k * binomial m l * exp (r * (INR k - INR n / 2) * (INR l - INR m / 2)) / 2 ^ (n + m + 1)
    <= tau (gibbs M) (1 / 4).
  Proof.
    intros majority k_small l_small. set (x := INR k - INR n / 2). set (time := tau _ _).
    pose proof (partition_pos M (two_blocks_values n m r)) as Z_pos.
    assert (slow : binomial n k * lead_weight m r x / partition M <= 4 * time * (2 ^ n * 2 ^ m / 2 / partition M)).
    { apply Rle_trans with (mass (gibbs M) ahead); [apply mass_ge_term; auto; lra |].
      apply Rle_trans with (4 * time * flow (gibbs M) ahead).
      - apply bottleneck; auto using gibbs_is_chain, two_blocks_values, two_blocks_mixes, mass_at_most_half.
      - apply Rmult_le_compat_l, majority_flow. pose proof (tau_nonneg _ _ : 0 <= time). lra. }
    apply div_le_iff; [apply pow_lt; lra |]. rewrite div_le_iff in slow by assumption.
    apply Rle_trans with (binomial n k * lead_weight m r x).
    - rewrite Rmult_assoc. apply Rmult_le_compat_l; [apply binomial_range |].
      apply (coins_ge_term m l (fun y => exp (r * x * y))); auto using Rlt_le, exp_pos.
    - apply Rle_trans with (1 := slow). right. rewrite !pow_add. field. lra.
  Qed.
End Majority.

Theorem s4 (n m : nat) (T : R) : (2 <= n)%nat -> (2 <= m)%nat ->
  INR n = 2 * floor (INR n / 2) -> INR m = 2 * floor (INR m / 2) -> T >= 1 ->
  exists w a b, let M := rbm n m w a b in
    mixes (gibbs M) (1 / 4) /\ tau (gibbs M) (1 / 4) >= T
    /\ normmax (weights M) <= 4 * (ln T + (INR n + INR m + 1) * ln 2) / (INR n * INR m)
    /\ every (fun x => x = 0) (column n a) /\ every (fun x => x = 0) (column m b).
Proof.
  intros n_units m_units n_even%even_by_floor m_even%even_by_floor long. set (r := 4 * _ / _).
  assert (0 < INR n /\ 0 < INR m) as (n_pos & m_pos) by (split; apply lt_0_INR; lia).
  assert (r_nonneg : 0 <= r).
  { assert (0 <= ln T /\ 0 <= ln 2) by (rewrite <- ln_1; split; apply ln_le; lra). apply div_nonneg; nra. }
  exists (block_weights n m r), (fun _ => 0), (fun _ => 0). repeat apply conj; try apply zero_biases.
  - apply two_blocks_mixes.
  - (* The state that agrees everywhere weighs 2^(n + m + 1) T. *)
    eapply Rle_ge, Rle_trans; [| apply (slow_by_majority n m r n_even m_even r_nonneg n m); auto; lra].
    replace (r * _ * _) with (ln T + INR (n + m + 1) * ln 2) by (unfold r; rewrite !plus_INR; simpl; field; lra).
    rewrite !binomial_all, exp_plus, exp_ln, <- pow_as_exp by lra. right. field. apply pow_nonzero. lra.
  - now apply two_blocks_normmax.
Qed.

Definition threshold_bound (n k : nat) (c : R) :=
  binomial n k ^ 2 * exp (c / INR n * (INR k - INR n / 2) ^ 2) / 2 ^ (2 * n + 1).

Lemma square_blocks_slow n k c : Nat.Even n -> 0 <= c -> INR n < 2 * INR k -> (k <= n)%nat ->
  threshold_bound n k c <= tau (gibbs (two_blocks n n (c / INR n))) (1 / 4).
Proof.
  intros even nonneg majority small.
  eapply Rle_trans; [| apply slow_by_majority with (k := k) (l := k); auto using div_nonneg, pos_INR].
  right. unfold threshold_bound. f_equal; f_equal; [ring | f_equal; ring | lia].
Qed.

Theorem s4_threshold (n m k : nat) (c : R) :
  INR n = INR m -> INR n = 2 * floor (INR n / 2) -> 0 < c -> INR n < 2 * INR k -> INR k <= INR n ->
  exists w a b, let M := rbm n m w a b in
    mixes (gibbs M) (1 / 4)
    /\ tau (gibbs M) (1 / 4) >= binomial n k ^ 2 * exp (c / INR n * (INR k - INR n / 2) ^ 2) / 2 ^ (2 * n + 1)
    /\ normmax (weights M) <= c / INR n.
Proof.
  intros <-%INR_eq even%even_by_floor nonneg%Rlt_le majority small%INR_le.
  exists (block_weights n n (c / INR n)), (fun _ => 0), (fun _ => 0). repeat apply conj.
  - apply two_blocks_mixes.
  - now apply Rle_ge, square_blocks_slow.
  - apply two_blocks_normmax, div_nonneg, pos_INR. assumption.
Qed.
