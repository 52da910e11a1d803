(** The repairs of Corollaries 5, 6 and 8. They are one statement, for three families of models. *)
From Formal Require Export Lemma7.

Lemma weak_models_mix M strength eps :
  pairwise M -> coupling M <= strength -> 0 < strength < 4 -> 0 < eps < 1 ->
  mixes (gibbs M) eps /\ tau (gibbs M) eps <= 1 + ceil (ln (smaller_layer M / eps) / (ln 4 - ln strength)).
Proof.
  intros. rewrite <- ln_div by lra. replace (4 / strength) with (1 / (strength / 4)) by (field; lra).
  apply mixing_time_at; [assumption | lra ..].
Qed.

Theorem corollary_5_repaired M eps : is_rbm M -> 0 < eps -> eps < 1 -> 0 < coupling M -> coupling M < 4 ->
  mixes (gibbs M) eps
  /\ tau (gibbs M) eps <= 1 + ceil (ln (smaller_layer M / eps) / (ln 4 - ln (coupling M))).
Proof. intros. apply weak_models_mix; auto using rbm_pairwise, Rle_refl. Qed.

Theorem corollary_6_repaired M eps : is_dbm M -> 0 < eps -> eps < 1 -> 0 < coupling M -> coupling M < 4 ->
  mixes (gibbs M) eps
  /\ tau (gibbs M) eps <= 1 + ceil (ln (smaller_layer M / eps) / (ln 4 - ln (coupling M))).
Proof. intros. apply weak_models_mix; auto using dbm_pairwise, Rle_refl. Qed.

Definition softmax_coupling (M : model) :=
  binomial (values M) 2 * norm1 (weights M) * norm1 (transpose (weights M)).

Theorem corollary_8_repaired M eps :
  is_softmax_rbm M -> 0 < eps -> eps < 1 -> 0 < softmax_coupling M -> softmax_coupling M < 4 ->
  mixes (gibbs M) eps
  /\ tau (gibbs M) eps <= 1 + ceil (ln (smaller_layer M / eps) / (ln 4 - ln (softmax_coupling M))).
Proof.
  intros family **. apply weak_models_mix; auto using softmax_pairwise.
  replace (softmax_coupling M) with (binomial (values M) 2 * coupling M) by (symmetry; apply Rmult_assoc).
  pose proof (pairs_of_values M family). pose proof (rate_range M). nra.
Qed.
