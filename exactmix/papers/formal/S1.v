(** S1. The contraction constants are at most the norms of tanh (|W| / 4), so the threshold is 16. *)
From Formal Require Export Influence Transport.

Definition coupling (M : model) := norm1 (weights M) * norm1 (transpose (weights M)).
Definition rate (M : model) := norm1 (transpose (influences M)) * norm1 (influences M).
Definition smaller_layer (M : model) := Rmin (INR (visible M)) (INR (hidden M)).

Lemma influences_le M :
  norm1 (influences M) <= norm1 (weights M) / 4
  /\ norm1 (transpose (influences M)) <= norm1 (transpose (weights M)) / 4.
Proof. split; [apply (norm1_of_tanh (weights M)) | apply (norm1_of_tanh (transpose (weights M)))]. Qed.

Lemma rate_range M : 0 <= rate M <= coupling M / 16.
Proof.
  unfold rate, coupling. destruct (influences_le M).
  pose proof (norm1_nonneg (influences M)). pose proof (norm1_nonneg (transpose (influences M))). nra.
Qed.

(** The paper's own definition of a contractive conditional, which asks for a coupling. *)
Definition v_contractive (M : model) := contractive (hiddens M) hamming (visibles M) hamming (v_given M).
Definition h_contractive (M : model) := contractive (visibles M) hamming (hiddens M) hamming (h_given M).

Lemma couplings_exist M c1 c2 : (1 <= values M)%nat ->
  best_c1 M hamming hamming <= c1 -> best_c2 M hamming hamming <= c2 -> v_contractive M c1 /\ h_contractive M c2.
Proof.
  intros. split; apply best_constant_is_attained; try (apply hamming_is_semimetric || apply layers_NoDup);
    auto using v_given_is_law, h_given_is_law.
Qed.

Lemma best_couplings_exist M :
  pairwise M -> v_contractive M (best_c1 M hamming hamming) /\ h_contractive M (best_c2 M hamming hamming).
Proof. intros family. apply couplings_exist; [apply family | apply Rle_refl ..]. Qed.

Section Model.
  Variable M : model.
  Hypothesis family : pairwise M.
  Notation A := (influences M).
  Notation smooth_in_v slack c := (smooth (values M) (visible M) slack (fun _ => c)).
  Notation smooth_in_h slack c := (smooth 2 (hidden M) slack (fun _ => c)).

  Theorem contraction_constants :
    best_c1 M hamming hamming <= norm1 A /\ best_c2 M hamming hamming <= norm1 (transpose A).
  Proof.
    split; [exact (half_step_constant _ _ _ _ (visible_half_step M family))
           | exact (half_step_constant _ _ _ _ (hidden_half_step M family))].
  Qed.

  Lemma given_v_contracts slack c g :
    0 <= c -> smooth_in_h slack c g -> smooth_in_v slack (c * norm1 (transpose A)) (given_v M g).
  Proof. exact (half_step_contracts _ _ _ _ (hidden_half_step M family) slack c g). Qed.

  Lemma given_h_contracts slack c g :
    0 <= c -> smooth_in_v slack c g -> smooth_in_h slack (c * norm1 A) (given_h M g).
  Proof. exact (half_step_contracts _ _ _ _ (visible_half_step M family) slack c g). Qed.

  Lemma decayed_nonneg c t : 0 <= c -> 0 <= c * rate M ^ t.
  Proof. intros. now apply Rmult_le_pos, pow_le, rate_range. Qed.

  Local Hint Resolve decayed_nonneg Rmult_le_pos norm1_nonneg Rle_0_1 : core.

  Lemma sweeps_contract_hidden slack c g t :
    0 <= c -> smooth_in_h slack c g -> smooth_in_h slack (c * rate M ^ t) (sweeps M t g).
  Proof.
    intros nonneg is_smooth. induction t as [| t IH]; [now rewrite Rmult_1_r |].
    replace (c * rate M ^ S t) with (c * rate M ^ t * norm1 (transpose A) * norm1 A)
      by (unfold rate; simpl; ring).
    apply given_h_contracts, given_v_contracts; auto.
  Qed.

  Lemma sweeps_contract_visible slack c g t :
    0 <= c -> smooth_in_v slack c (given_v M g) ->
      smooth_in_v slack (c * rate M ^ t) (given_v M (sweeps M t g)).
  Proof.
    intros nonneg is_smooth. induction t as [| t IH]; [now rewrite Rmult_1_r |].
    replace (c * rate M ^ S t) with (c * rate M ^ t * norm1 A * norm1 (transpose A))
      by (unfold rate; simpl; ring).
    apply given_v_contracts, given_h_contracts; auto.
  Qed.

  (** On average at most n rate^t visible units differ before the last step,
      and m rate^t hidden ones in it. *)
  Lemma starts_approach t : starts_within (gibbs M) (S t) (smaller_layer M * rate M ^ t).
  Proof.
    pose proof (has_values M family) as some_value.
    apply gibbs_starts_within; [assumption |]. intros g unit v v' member member'.
    assert (forall n, INR n * rate M ^ t = 0 + sum (range n) (fun _ => 1 * rate M ^ t)) as as_sum
      by (intros; rewrite sum_range_const; ring).
    unfold smaller_layer. apply Rmin_case; rewrite as_sum.
    - apply (smooth_spread (values M)); auto. apply sweeps_contract_visible, bounded_is_smooth; [auto |].
      intros. apply mean_between; auto using h_given_is_law.
    - apply means_close; auto using h_given_is_law. intros h h'. apply (smooth_spread 2); auto.
      apply sweeps_contract_hidden, bounded_is_smooth; auto.
  Qed.

  Lemma smaller_layer_ge_1 : 1 <= smaller_layer M.
  Proof. apply Rmin_glb; apply (le_INR 1), family. Qed.

  Lemma starts_approach_at rho t :
    coupling M / 16 <= rho -> starts_within (gibbs M) (S t) (smaller_layer M * rho ^ t).
  Proof.
    intros above. apply (starts_within_weaken _ _ _ _ (starts_approach t)).
    pose proof smaller_layer_ge_1. pose proof (rate_range M). apply Rmult_le_compat_l, pow_incr; lra.
  Qed.

  (** The mixing time, for any ratio below 1 that is at least a sixteenth of the coupling. *)
  Theorem mixing_time_at rho eps : 0 < rho < 1 -> coupling M / 16 <= rho -> 0 < eps < 1 ->
    mixes (gibbs M) eps /\ tau (gibbs M) eps <= 1 + ceil (ln (smaller_layer M / eps) / ln (1 / rho)).
  Proof.
    intros ratio above target. pose proof (has_values M family). pose proof smaller_layer_ge_1.
    split; [now apply gibbs_mixes |]. set (steps := _ / _).
    assert (forall x y, 0 < y <= x -> 0 <= ln (x / y)) as log_nonneg.
    { intros. rewrite <- ln_1. apply ln_le, le_div_iff; lra. }
    assert (0 <= steps) by (apply div_nonneg; apply log_nonneg; lra).
    rewrite <- (Rmax_right 0 (ceil steps)) by (pose proof (ceil_bounds steps); lra).
    apply gibbs_tau_le; auto using starts_approach_at; lra.
  Qed.
End Model.

Section Statements.
  Variable M : model.
  Hypothesis family : is_rbm M \/ is_softmax_rbm M \/ is_dbm M.
  Let is_pairwise := family_pairwise M family.

  Theorem s1_constants :
    v_contractive M (best_c1 M hamming hamming) /\ h_contractive M (best_c2 M hamming hamming)
    /\ best_c1 M hamming hamming <= norm1 (influences M)
    /\ best_c2 M hamming hamming <= norm1 (transpose (influences M)).
  Proof. destruct (best_couplings_exist M is_pairwise). auto using contraction_constants. Qed.

  Theorem s1_distance t : (1 <= t)%nat -> coupling M > 0 ->
    distance (gibbs M) t < smaller_layer M * (coupling M / 16) ^ (t - 1).
  Proof.
    intros later coupled. destruct t as [| t]; [lia |]. replace (S t - 1)%nat with t by lia.
    pose proof (smaller_layer_ge_1 M is_pairwise). apply gibbs_distance_lt.
    - apply is_pairwise.
    - apply Rmult_lt_0_compat, pow_lt; lra.
    - now apply starts_approach_at, Rle_refl.
  Qed.

  Theorem s1_mixing_time eps : 0 < eps -> eps < 1 -> coupling M < 16 -> coupling M <> 0 ->
    mixes (gibbs M) eps /\ tau (gibbs M) eps <= 1 + ceil (ln (smaller_layer M / eps) / ln (16 / coupling M)).
  Proof.
    intros. pose proof (rate_range M). replace (16 / coupling M) with (1 / (coupling M / 16)) by (field; lra).
    apply mixing_time_at; [assumption | lra ..].
  Qed.
End Statements.
