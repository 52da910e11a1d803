(** The repairs of Lemma 10 and Theorem 11, on any two spaces.
    The risk of not having met is followed back through the half-steps. Each round of T + 1 steps either
    makes a gamble, which multiplies the risk by delta0, or stalls, which Markov's inequality makes rare. *)
From Formal Require Export Expectations.

Definition rounds (delta delta0 : R) := ceil (ln (2 / delta) / ln (1 / delta0)).
Definition repaired_time (c1 c2 eps0 delta0 M delta : R) := let K := rounds delta delta0 in
  K * (Rmax 0 (ceil (ln (2 * c1 * K * M / (delta * eps0)) / ln (1 / (c1 * c2)))) + 1).

(** With K and T rounded up, K lost gambles and a stall in some round each have a risk of delta / 2. *)
Lemma enough_rounds c1 c2 eps0 delta0 M delta :
  0 < c1 -> 0 < c1 * c2 < 1 -> 0 < eps0 -> 0 < delta0 < 1 -> 0 < M -> 0 < delta < 1 ->
  exists K T, repaired_time c1 c2 eps0 delta0 M delta = INR (K * (T + 1))
    /\ delta0 ^ K + INR K * ((c1 * c2) ^ T / eps0 * c1 * M) <= delta.
Proof.
  intros c1_pos rho_range eps0_pos delta0_range M_pos delta_range. unfold repaired_time, rounds.
  set (gambles := ln (2 / delta) / ln (1 / delta0)). pose proof (ceil_bounds gambles) as rounded.
  assert (above_1 : forall x y, 0 < y < x -> 0 < ln (x / y))
    by (intros x y ?; rewrite ln_div by lra; pose proof (ln_increasing y x); lra).
  assert (0 < gambles) by (apply Rdiv_lt_0_compat; apply above_1; lra).
  destruct (ceil_natural gambles) as (K & whole). rewrite Rmax_right in whole by lra. rewrite <- whole in *.
  set (steps := ln _ / ln (1 / (c1 * c2))). destruct (ceil_natural steps) as (T & whole').
  exists K, T. split; [now rewrite mult_INR, plus_INR, whole' |].
  assert (2 * delta0 ^ K <= delta) by (apply geometric_steps; fold gambles; lra).
  assert (stalls : 2 * c1 * INR K * M * (c1 * c2) ^ T <= delta * eps0).
  { apply geometric_steps; [repeat apply Rmult_lt_0_compat; lra | assumption | nra |].
    rewrite whole'. apply Rmax_Rle. right. apply ceil_bounds. }
  apply div_le_iff in stalls; lra.
Qed.

Section Interleaving.
  Context {V H : Type} (G : process V H) (c1 c2 eps0 delta0 M : R).
  Hypotheses (valid : is_process G) (h_contracts : hidden_contracts G c1) (v_contracts : visible_contracts G c2).
  Hypothesis admissible : gamble_admissible G eps0 delta0 M.
  Hypotheses (c1_pos : 0 < c1) (c2_pos : 0 < c2) (eps0_pos : 0 < eps0) (delta0_pos : 0 < delta0) (M_pos : 0 < M).

  Let h_valid := proj1 valid.
  Let v_valid := proj1 (proj2 valid).
  Let v_gap_nonneg := gap_nonneg _ (proj1 (proj2 (proj2 valid))).
  Let h_gap_nonneg := gap_nonneg _ (proj2 (proj2 (proj2 valid))).

  Lemma interleaving_couples : interleaving_is_coupling G eps0.
  Proof.
    split; apply unless_equal_couples; try assumption; [apply h_contracts |].
    intros z. destruct Rle_dec; [now apply admissible | apply v_contracts].
  Qed.

  (** The risk that the visible layers differ t steps after the state x, and t and a half steps after the
      hidden layers z. *)
  Definition risk (t : nat) := run (coupled_h G) (coupled_v G eps0) t (fun x => differ (fst x)).
  Definition half_risk (t : nat) (z : H * H) := coupled_v G eps0 z (fun u => risk t (u, z)).

  Lemma risk_is_test t : is_test (risk t).
  Proof. apply run_is_test; intros z; [apply interleaving_couples .. | apply differ_is_test]. Qed.

  Lemma half_risk_is_test t : is_test (half_risk t).
  Proof.
    intros z. unfold half_risk.
    apply expectation_range; [apply interleaving_couples | intros u; apply risk_is_test].
  Qed.

  (** * Copies that have met stay together *)

  Lemma met_in_hidden t h : (forall v z, risk t (v, v, z) <= 0) -> half_risk t (h, h) <= 0.
  Proof.
    intros met. unfold half_risk, coupled_v, unless_equal. destruct (decide _); [| easy].
    apply expectation_at_most; auto using Rle_refl. intros v. apply risk_is_test.
  Qed.

  Lemma met_in_visible t v z : risk t (v, v, z) <= 0.
  Proof.
    revert v z.
    induction t as [| t IH]; intros v z;
      [destruct (differ_cases (v, v)) as [(_ & zero) | (? & _)]; [now right | easy] |].
    change (coupled_h G (v, v) (half_risk t) <= 0). unfold coupled_h, unless_equal. destruct (decide _); [| easy].
    apply expectation_at_most; auto using Rle_refl, met_in_hidden. intros h. apply half_risk_is_test.
  Qed.

  (** * Bounds that are affine in the distance *)

  Definition risk_below (t : nat) (a b : R) := forall x, risk t x <= a * differ (fst x) + b * v_gap G (fst x).
  Definition half_risk_below (t : nat) (a b : R) := forall z, half_risk t z <= a * differ z + b * h_gap G z.

  Lemma risk_below_1 t : risk_below t 1 0.
  Proof.
    intros ((v, v'), z). cbn [fst]. destruct (differ_cases (v, v')) as [(same & ->) | (_ & ->)].
    - simpl in same. subst. pose proof (met_in_visible t v' z). lra.
    - pose proof (risk_is_test t (v, v', z)). lra.
  Qed.

  (** Any draw of the visible layers turns such a bound into a number. *)
  Lemma mean_risk t a b E z c :
    0 <= a -> 0 <= b -> risk_below t a b -> is_expectation E -> mean_within E (v_gap G) c ->
    E (fun u => risk t (u, z)) <= a * E differ + b * c.
  Proof.
    intros ? ? below ? ?. apply expectation_affine with (d := v_gap G); auto using differ_is_test.
    - intros u. apply risk_is_test.
    - intros u. apply (below (u, z)).
  Qed.

  Lemma hidden_half_step t a b : 0 <= a -> 0 <= b -> half_risk_below t a b -> risk_below (S t) a (b * c1).
  Proof.
    intros a_nonneg b_nonneg below ((v, v'), z). cbn [fst].
    assert (0 <= b * c1 * v_gap G (v, v')) by auto using Rmult_le_pos, Rlt_le.
    destruct (differ_cases (v, v')) as [(same & ->) | (different & ->)].
    { simpl in same. subst. pose proof (met_in_visible (S t) v' z). lra. }
    change (risk (S t) _) with (coupled_h G (v, v') (half_risk t)). unfold coupled_h, unless_equal.
    destruct (decide _); [easy |]. destruct h_contracts as (couples & within), (couples (v, v')) as (law & _).
    pose proof (expectation_range _ law _ differ_is_test).
    eapply Rle_trans;
      [apply expectation_affine with (8 := below); auto using half_risk_is_test, differ_is_test | nra].
  Qed.

  (** A start within M in the mean has a risk of at most r. *)
  Definition covered (t : nat) (r : R) := exists a b, 0 <= a /\ 0 <= b /\ a + b * M <= r /\ risk_below t a b.

  (** A gamble is lost with probability at most delta0, and then the copies start afresh within M. *)
  Lemma visible_half_step t r b : covered t r -> 0 <= b ->
    (forall z, eps0 < h_gap G z -> contract_v G z (fun u => risk t (u, z)) <= delta0 * r + b * h_gap G z) ->
    half_risk_below t (delta0 * r) b.
  Proof.
    intros (a' & b' & a'_nonneg & b'_nonneg & total & below) b_nonneg far (h, h').
    pose proof (Rmult_le_pos _ _ b_nonneg (h_gap_nonneg (h, h'))).
    destruct (differ_cases (h, h')) as [(same & ->) | (different & ->)].
    { simpl in same. subst. pose proof (met_in_hidden t h' (met_in_visible t)). lra. }
    unfold half_risk, coupled_v, unless_equal. destruct (decide _); [easy |]. rewrite Rmult_1_r.
    destruct Rle_dec as [near |]; [| apply far; lra]. destruct (admissible _ near) as ((law & _) & lost & within).
    apply (Rle_trans _ _ _ (mean_risk t a' b' _ _ _ a'_nonneg b'_nonneg below law within)).
    pose proof (expectation_range _ law _ differ_is_test). assert (0 <= a' + b' * M) by nra. nra.
  Qed.

  Lemma stall_nonneg j : 0 <= (c1 * c2) ^ j / eps0.
  Proof. apply div_nonneg; [apply pow_le; nra | lra]. Qed.

  (** Within j more steps there is a gamble, unless the distance stays above eps0 although it contracts. *)
  Lemma one_round r first : 0 <= r -> (forall t, (first <= t)%nat -> covered t r) ->
    forall j t, (first + j <= t)%nat -> half_risk_below t (delta0 * r) ((c1 * c2) ^ j / eps0).
  Proof.
    intros r_nonneg later. assert (0 <= delta0 * r) by nra.
    induction j as [| j IH]; intros t late; (apply visible_half_step; [apply later; lia | apply stall_nonneg |]);
      intros z far; destruct v_contracts as (couples & within), (couples z) as (law & _).
    - assert (1 <= h_gap G z / eps0) by (apply le_div_iff; lra).
      pose proof (expectation_range _ law _ (fun u => risk_is_test t (u, z))). lra.
    - destruct t as [| t]; [lia |]. pose proof (stall_nonneg j).
      pose proof (expectation_range _ law _ differ_is_test).
      eapply Rle_trans; [apply mean_risk with (a := delta0 * r) (b := (c1 * c2) ^ j / eps0 * c1); auto |].
      + nra.
      + apply hidden_half_step, IH; (assumption || lia).
      + simpl pow. nra.
  Qed.

  Hypothesis delta0_small : delta0 < 1.

  Lemma many_rounds K T t :
    (K * (T + 1) <= t)%nat -> covered t (delta0 ^ K + INR K * ((c1 * c2) ^ T / eps0 * c1 * M)).
  Proof.
    pose proof (stall_nonneg T). set (stall := (c1 * c2) ^ T / eps0 * c1 * M).
    revert t. induction K as [| K IH]; intros t late.
    - exists 1, 0. simpl. repeat split; [lra .. | apply risk_below_1].
    - destruct t as [| t]; [lia |]. set (r := delta0 ^ K + INR K * stall) in *.
      assert (0 <= INR K * stall) by (unfold stall; auto using Rmult_le_pos, pos_INR, Rlt_le).
      assert (r_nonneg : 0 <= r) by (pose proof (pow_lt _ K delta0_pos); unfold r; lra).
      exists (delta0 * r), ((c1 * c2) ^ T / eps0 * c1). repeat split; [nra | nra | |].
      + fold stall. rewrite S_INR. unfold r. simpl pow. nra.
      + apply hidden_half_step, (one_round r _ r_nonneg IH); [nra | assumption | lia].
  Qed.

  Variable delta : R.
  Hypotheses (contraction : c1 * c2 < 1) (delta_range : 0 < delta < 1).

  Lemma small_risk first t : is_expectation first -> mean_within first (fun x => v_gap G (fst x)) M ->
    repaired_time c1 c2 eps0 delta0 M delta <= INR t -> first (risk t) <= delta.
  Proof.
    intros law within. destruct (enough_rounds c1 c2 eps0 delta0 M delta) as (K & T & -> & small); try nra.
    intros (a & b & a_nonneg & b_nonneg & total & below)%INR_le%many_rounds.
    assert (test : is_test (fun x : V * V * (H * H) => differ (fst x))) by (intros x; apply differ_is_test).
    pose proof (expectation_range _ law _ test).
    eapply Rle_trans; [apply expectation_affine with (8 := below) (7 := within); auto using risk_is_test | nra].
  Qed.

  (** * From the coupling to the stationary law *)

  Notation after_steps := (run (next_h G) (next_v G)).

  (** Copies whose visible layers agree have the same law one step later. *)
  Lemma means_within_risk f t x y z : is_test f ->
    Rabs (after_steps (S t) f x - after_steps (S t) f y) <= risk t (fst x, fst y, z).
  Proof.
    intros test. pose proof (fun t => run_is_test _ _ t f h_valid v_valid test) as tests.
    revert x y z. induction t as [| t IH]; intros x y z.
    - change (risk 0 _) with (differ (fst x, fst y)).
      destruct (differ_cases (fst x, fst y)) as [(same & ->) | (_ & ->)].
      + simpl in *. rewrite same. by_cases.
      + pose proof (tests 1%nat x). pose proof (tests 1%nat y). by_cases.
    - destruct interleaving_couples as (h_couples & v_couples).
      assert (inner : forall h, is_test (fun v => after_steps (S t) f (v, h))) by (intros h v; apply tests).
      apply (joint_means_close _ _ _ _ _ (half_risk t) (h_couples (fst x, fst y)));
        [intros h; now apply expectation_range, inner .. | apply half_risk_is_test |].
      intros z'.
      apply (joint_means_close _ _ _ _ _ _ (v_couples z')); [apply inner .. | intros u; apply risk_is_test |].
      intros (v, v'). apply (IH (v, fst z') (v', snd z')).
  Qed.

  Lemma small_variation events first p t : is_expectation first -> is_stationary G events p ->
    mean_within (independently first p) (fun z => v_gap G (fst (fst z), fst (snd z))) M ->
    1 + repaired_time c1 c2 eps0 delta0 M delta <= INR t -> variation G events first p t <= delta.
  Proof.
    intros first_law (p_law & stationary) within late. apply sup_le; [lra |]. intros r (A & event & ->).
    rewrite <- (stationary t A event). destruct t as [| t].
    { destruct (enough_rounds c1 c2 eps0 delta0 M delta) as (K & T & whole & _); try nra.
      pose proof (pos_INR (K * (T + 1))). simpl (INR 0) in late. lra. }
    rewrite S_INR in late. pose proof (independent_is_joint first p first_law p_law) as coupling.
    set (regroup (z : V * H * (V * H)) := (fst (fst z), fst (snd z), (snd (fst z), snd (snd z)))).
    apply Rle_trans with (independently first p (fun z => risk t (regroup z))).
    - unfold chance.
      apply joint_means_close; [assumption | apply run_is_test; auto using indicator_is_test .. | |];
        intros z.
      + apply risk_is_test.
      + apply means_within_risk, indicator_is_test.
    - apply (small_risk (fun f => independently first p (fun z => f (regroup z))));
        [apply image_is_expectation, coupling | exact within | lra].
  Qed.
End Interleaving.

Section Statements.
  Context {V H : Type} (G : process V H) (c1 c2 eps0 delta0 M delta : R) (t : nat).
  Hypotheses (valid : is_process G) (h_contracts : hidden_contracts G c1) (v_contracts : visible_contracts G c2).
  Hypothesis admissible : gamble_admissible G eps0 delta0 M.
  Hypotheses (c1_pos : 0 < c1) (c2_pos : 0 < c2) (contraction : c1 * c2 < 1) (eps0_pos : 0 < eps0).
  Hypotheses (M_pos : 0 < M).
  Hypotheses (delta0_range : 0 < delta0 < 1) (delta_range : 0 < delta < 1).

  Theorem lemma_10_repaired first : is_expectation first -> mean_within first (fun x => v_gap G (fst x)) M ->
    INR t >= repaired_time c1 c2 eps0 delta0 M delta ->
    interleaving_is_coupling G eps0 /\ still_apart G eps0 first t <= delta.
  Proof.
    intros. split; [now apply (interleaving_couples G c1 c2 eps0 delta0 M) |].
    apply (small_risk G c1 c2 eps0 delta0 M); (assumption || lra).
  Qed.

  Theorem theorem_11_repaired events first p : is_expectation first -> is_stationary G events p ->
    mean_within (independently first p) (fun z => v_gap G (fst (fst z), fst (snd z))) M ->
    INR t >= 1 + repaired_time c1 c2 eps0 delta0 M delta -> variation G events first p t <= delta.
  Proof. intros. apply (small_variation G c1 c2 eps0 delta0 M); (assumption || lra). Qed.
End Statements.
