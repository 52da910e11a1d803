(** Theorem 1 of the poster, which has no rounding. S3 has a factor 4^-t to spare, and that pays for it. *)
From Formal Require Export S3.

Lemma whole_number_above x : 0 <= x -> exists t, x <= INR (S t) <= 1 + x.
Proof.
  intros nonneg. destruct (ceil_natural x) as [[| t] same]; pose proof (ceil_bounds x).
  - exists O. pose proof (Rmax_r 0 (ceil x)). simpl in *. lra.
  - exists t. rewrite same, Rmax_right; lra.
Qed.

Theorem poster_theorem_1 M : is_rbm M -> 0 < coupling M -> coupling M < 4 ->
  mixes (gibbs M) (1 / 4) /\ tau (gibbs M) (1 / 4) <= 1 + ln (4 * INR (visible M)) / (ln 4 - ln (coupling M)).
Proof.
  intros family%rbm_pairwise coupled weak. set (n := INR (visible M)). set (bound := ln _ / _).
  assert (1 <= n) by apply (le_INR 1), family.
  destruct (whole_number_above bound) as (t & enough & small).
  { apply div_nonneg; [rewrite <- ln_1; apply ln_le; lra | pose proof (ln_le (coupling M) 4); lra]. }
  assert (n * (coupling M / 4) ^ S t <= 1 / 4) as decayed.
  { apply geometric_steps; try lra. replace (n / (1 / 4)) with (4 * n) by field.
    replace (1 / (coupling M / 4)) with (4 / coupling M) by (field; lra). now rewrite ln_div by lra. }
  assert (rate M ^ S t <= (coupling M / 4) ^ S t / 4) as spare.
  { pose proof (rate_range M).
    assert (0 <= rate M ^ t <= (coupling M / 4) ^ t) by (split; [apply pow_le | apply pow_incr]; lra).
    simpl. nra. }
  destruct (tau_le (gibbs M) (1 / 4) (S t)); [| split; [assumption | lra]].
  apply distance_below; [assumption | lra | fold n; nra].
Qed.
