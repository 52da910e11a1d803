(** S3. The last half-step costs only the square root of the number of units that differ. *)
From Formal Require Export S1.

Section Model.
  Variable M : model.
  Hypothesis family : pairwise M.

  (** A square root lies below each of its tangents, which lets it through the means. *)
  Lemma last_half_step g b : (forall h, 0 <= g h <= 1) -> 0 < b ->
    smooth (values M) (visible M) (b / 2) (fun _ => rate M / (2 * b)) (given_v M g).
  Proof.
    intros unit positive v v' member member'. pose proof (has_values M family).
    apply Rle_trans with (TV (hiddens M) (h_given M v) (h_given M v'));
      [apply TV_ge_means; auto using h_given_is_law |].
    set (apart := TV _ _ _).
    assert (apart ^ 2
      <= weighted (visible M) (fun _ => norm1 (influences M) * norm1 (transpose (influences M))) v v')
      as square by exact (half_step_TV _ _ _ _ (hidden_half_step M family) v v' member member').
    rewrite (weighted_const _ _ _ _ _ member) in square. rewrite (weighted_const _ _ _ _ _ member).
    replace (b / 2 + _) with ((b ^ 2 + rate M * hamming v v') / (2 * b)) by (field; lra).
    apply le_div_iff; [lra |]. pose proof (pow2_ge_0 (apart - b)). unfold rate. lra.
  Qed.

  Theorem distance_below b t :
    0 < b -> INR (visible M) * rate M ^ S t <= b ^ 2 -> distance (gibbs M) (S t) < b.
  Proof.
    intros positive large. pose proof (has_values M family).
    apply gibbs_distance_lt, gibbs_starts_within; try assumption. intros g unit v v' member member'.
    assert (0 <= rate M / (2 * b)) by (apply div_nonneg; [apply rate_range | lra]).
    apply Rle_trans with (b / 2 + sum (range (visible M)) (fun _ => rate M / (2 * b) * rate M ^ t)).
    - apply (smooth_spread (values M)); auto using decayed_nonneg, sweeps_contract_visible, last_half_step.
    - rewrite sum_range_const.
      replace (b / 2 + _) with ((b ^ 2 + INR (visible M) * rate M ^ S t) / (2 * b)) by (simpl; field; lra).
      apply div_le_iff; lra.
  Qed.
End Model.

Theorem s3 M t : is_rbm M \/ is_softmax_rbm M \/ is_dbm M -> (1 <= t)%nat -> coupling M > 0 ->
  distance (gibbs M) t < sqrt (INR (visible M) * (coupling M / 16) ^ t).
Proof.
  intros family%family_pairwise later coupled. destruct t as [| t]; [lia |].
  assert (0 < INR (visible M) * (coupling M / 16) ^ S t) as positive.
  { apply Rmult_lt_0_compat; [apply lt_0_INR, family | apply pow_lt; lra]. }
  apply distance_below; auto using sqrt_lt_R0. rewrite pow2_sqrt by lra.
  apply Rmult_le_compat_l, pow_incr, rate_range. apply pos_INR.
Qed.
