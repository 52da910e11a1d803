(** Finite Markov chains: laws after t steps, distances and mixing times. *)
From Formal Require Export Laws.

(** * Any transition matrix *)

Section Kernel.
  Context {X : Type} (outcomes : list X) (P : X -> X -> R).

  (** The mean of f after t steps from x. *)
  Definition expected (t : nat) (f : X -> R) (x : X) := mean outcomes (after outcomes P t x) f.

  Lemma expected_0 f x : NoDup outcomes -> In x outcomes -> expected 0 f x = f x.
  Proof. apply sum_pick. Qed.

  Lemma expected_S t f x : expected (S t) f x = mean outcomes (P x) (expected t f).
  Proof. apply mean_mixture. Qed.

  Lemma expected_plus s t f x :
    NoDup outcomes -> In x outcomes -> expected (s + t) f x = expected s (expected t f) x.
  Proof.
    intros distinct. revert x. induction s as [| s IH]; intros x member; simpl plus.
    - now rewrite expected_0.
    - rewrite !expected_S. now apply mean_ext.
  Qed.

  Lemma after_is_law t x : NoDup outcomes -> (forall y, In y outcomes -> is_law outcomes (P y)) ->
    In x outcomes -> is_law outcomes (after outcomes P t x).
  Proof.
    intros distinct rows. revert x. induction t as [| t IH]; intros x member; simpl.
    - split; [intros; apply indicator_range |].
      rewrite <- (sum_pick outcomes x (fun _ => 1)) by assumption. apply sum_ext; intros; ring.
    - apply mixture_law; auto.
  Qed.
End Kernel.

(** * Distances and mixing times *)

Lemma distance_ge {T} (C : chain T) t x : In x (states C) -> TV (states C) (law C t x) (pi C) <= distance C t.
Proof. apply (largest_ge _ (fun x => TV (states C) (law C t x) (pi C))). Qed.

Lemma tau_le {T} (C : chain T) eps t : distance C t < eps -> mixes C eps /\ tau C eps <= INR t.
Proof. intros mixed. split; [now exists t | now apply first_time_le]. Qed.

Lemma tau_attained {T} (C : chain T) eps : mixes C eps -> exists t, distance C t < eps /\ tau C eps = INR t.
Proof. intros (t & mixed & first & _)%first_time_attained. eauto. Qed.

Section Chain.
  Context {T : Type} (C : chain T).
  Hypothesis valid : is_chain C.
  Notation X := (states C).
  Notation E := (expected X (step C)).

  Lemma states_NoDup : NoDup X.
  Proof. apply valid. Qed.

  Lemma step_is_law x : In x X -> is_law X (step C x).
  Proof. apply valid. Qed.

  Lemma pi_is_law : is_law X (pi C).
  Proof. apply valid. Qed.

  Lemma law_is_law t x : In x X -> is_law X (law C t x).
  Proof. apply after_is_law; apply valid. Qed.

  Local Hint Resolve states_NoDup step_is_law pi_is_law law_is_law : core.

  Lemma stationary_step f : mean X (pi C) (fun x => mean X (step C x) f) = mean X (pi C) f.
  Proof. rewrite <- mean_mixture. apply sum_ext; intros y member. f_equal. now apply valid. Qed.

  Lemma stationary_expected t f : mean X (pi C) (E t f) = mean X (pi C) f.
  Proof.
    induction t as [| t <-].
    - apply mean_ext; intros. now apply expected_0.
    - rewrite <- (stationary_step (E t f)). apply mean_ext; intros. apply expected_S.
  Qed.

  Lemma pi_min_le x : In x X -> pi_min C <= pi C x.
  Proof. intros member. apply inf_le with 0; [| eauto]. intros r (y & ? & ->). now apply pi_is_law. Qed.

  (** The laws at time t from any two starts are within c. *)
  Definition starts_within (t : nat) (c : R) :=
    forall f, (forall z, 0 <= f z <= 1) -> forall x y, In x X -> In y X -> E t f x - E t f y <= c.

  Lemma starts_within_nonneg t c : starts_within t c -> 0 <= c.
  Proof.
    intros close. destruct (law_inhabited _ _ pi_is_law) as (x & member).
    enough (E t (fun _ => 0) x - E t (fun _ => 0) x <= c) by lra. apply close; auto. intros; lra.
  Qed.

  Lemma starts_within_weaken t c c' : starts_within t c -> c <= c' -> starts_within t c'.
  Proof. intros close ? f ? x y ? ?. apply Rle_trans with c; auto. Qed.

  (** pi is the pi-average of the laws from all starts, and the start's own term adds no distance. *)
  Lemma TV_to_pi t c x : starts_within t c -> In x X -> TV X (law C t x) (pi C) <= (1 - pi C x) * c.
  Proof.
    intros close member. apply TV_le_means; auto. intros f unit.
    rewrite <- (stationary_expected t f). change (mean X (law C t x) f) with (E t f x).
    assert (own : pi C x * (c - E t f x + E t f x) <= mean X (pi C) (fun y => c - E t f x + E t f y)).
    { apply (mean_ge_term X _ (fun y => c - E t f x + E t f y)); auto.
      intros y in_y. specialize (close f unit x y member in_y). lra. }
    rewrite mean_plus, mean_const in own by auto. lra.
  Qed.

  Lemma distance_le t c : starts_within t c -> distance C t <= c.
  Proof.
    intros close. pose proof (starts_within_nonneg t c close). apply largest_le; [assumption |].
    intros x member. pose proof (TV_to_pi t c x close member).
    pose proof (law_range _ _ x pi_is_law member). nra.
  Qed.

  Lemma distance_lt t c : (forall x, In x X -> 0 < pi C x) -> 0 < c -> starts_within t c -> distance C t < c.
  Proof.
    intros pos c_pos close. apply largest_lt; [assumption |].
    intros x member. pose proof (TV_to_pi t c x close member). specialize (pos x member). nra.
  Qed.

  (** * A chain mixes if some power of its matrix is positive *)

  Definition positive_at (t : nat) := forall x y, In x X -> In y X -> 0 < law C t x y.
  Definition primitive := exists t, positive_at t.

  (** If every start gives each state at least delta, then t steps shrink differences by 1 - delta. *)
  Lemma doeblin t z delta f c : In z X -> (forall x, In x X -> delta <= law C t x z) ->
    (forall x y, In x X -> In y X -> f x - f y <= c) ->
    forall x y, In x X -> In y X -> E t f x - E t f y <= (1 - delta) * c.
  Proof.
    intros in_z common close x y in_x in_y.
    assert (shared : TV X (law C t x) (law C t y) <= 1 - delta).
    { rewrite TV_excess by auto.
      rewrite (sum_ext _ _ (fun w => law C t x w - Rmin (law C t x w) (law C t y w))) by (intros; by_cases).
      rewrite sum_minus, (proj2 (law_is_law t x in_x)). apply Rplus_le_compat_l, Ropp_le_contravar.
      eapply Rle_trans; [| apply sum_ge_term with (x := z); [| assumption]].
      - apply Rmin_glb; auto.
      - intros w in_w. apply Rmin_glb; now apply law_is_law. }
    assert (0 <= c) by (specialize (close z z in_z in_z); lra).
    apply Rle_trans with (TV X (law C t x) (law C t y) * c); [| now apply Rmult_le_compat_r].
    apply means_le_spread; auto.
  Qed.

  Lemma primitive_mixes eps : primitive -> 0 < eps -> mixes C eps.
  Proof.
    intros (t & pos) eps_pos. destruct (law_inhabited _ _ pi_is_law) as (z & in_z).
    destruct (positive_lower_bound X (fun x => law C t x z)) as (delta & delta_pos & common); auto.
    assert (decay : forall k, starts_within (k * t) ((1 - delta) ^ k)).
    { intros k f unit. induction k as [| k IH]; intros x y in_x in_y; simpl.
      - rewrite !expected_0 by auto. pose proof (unit x). pose proof (unit y). lra.
      - rewrite !expected_plus by auto. now apply doeblin with z. }
    destruct (pow_lt_1_zero (1 - delta)) with (y := eps) as (k & small); [| assumption |].
    - pose proof (common z in_z). pose proof (law_range _ _ z (law_is_law t z in_z) in_z). by_cases.
    - exists (k * t)%nat. eapply Rle_lt_trans; [apply distance_le, decay |].
      eapply Rle_lt_trans; [apply Rle_abs | apply small; lia].
  Qed.
End Chain.
