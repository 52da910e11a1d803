(** The alternating sampler of any two finite layers works one layer at a time. *)
From Formal Require Export Chains.

Section Sampler.
  Context {V H : Type} (G : sampler V H).
  Notation X := (states (alternating G)).

  (** A step is two half-steps. *)
  Lemma alternating_step_mean x f : mean X (step (alternating G) x) f
    = mean (h_states G) (draw_h G (fst x)) (fun h => mean (v_states G) (draw_v G h) (fun v => f (v, h))).
  Proof.
    unfold mean; simpl. rewrite sum_pairs, sum_swap. apply sum_ext; intros h _.
    rewrite <- sum_scale_l. apply sum_ext; intros; simpl; ring.
  Qed.

  (** Half-steps turn a function of one layer into its mean given the other. *)
  Definition over_h (g : H -> R) (v : V) := mean (h_states G) (draw_h G v) g.
  Definition over_v (f : V -> R) (h : H) := mean (v_states G) (draw_v G h) f.
  Definition round_trips (t : nat) (g : H -> R) := Nat.iter t (fun u => over_v (over_h u)) g.

  Hypothesis valid : is_sampler G.

  Lemma alternating_is_chain : is_chain (alternating G).
  Proof. apply valid. Qed.

  Lemma draw_h_is_law v : In v (v_states G) -> is_law (h_states G) (draw_h G v).
  Proof. apply valid. Qed.

  Lemma draw_v_is_law h : In h (h_states G) -> is_law (v_states G) (draw_v G h).
  Proof. apply valid. Qed.

  (** All that matters of a function f of the state is its mean given the last hidden layer. *)
  Lemma alternating_expected t f x : expected X (step (alternating G)) (S t) f x
    = over_h (round_trips t (fun h => over_v (fun v => f (v, h)) h)) (fst x).
  Proof.
    revert x. induction t as [| t IH]; intros x; rewrite expected_S, alternating_step_mean.
    - do 2 (apply mean_ext; intros). apply expected_0; [apply alternating_is_chain | now apply in_prod].
    - do 2 (apply mean_ext; intros). apply IH.
  Qed.

  (** So it is enough to bound how far apart the laws of the last hidden layer are. *)
  Lemma alternating_starts_within t c :
    (forall g, (forall h, 0 <= g h <= 1) -> forall v v', In v (v_states G) -> In v' (v_states G) ->
      over_h (round_trips t g) v - over_h (round_trips t g) v' <= c) ->
    starts_within (alternating G) (S t) c.
  Proof.
    intros close f unit (v, h) (v', h') (in_v & _)%in_prod_iff (in_v' & _)%in_prod_iff.
    set (g h := over_v (fun v => f (v, h)) h). set (clipped h := Rmax 0 (Rmin 1 (g h))).
    assert (same : forall u, In u (h_states G) -> round_trips t g u = round_trips t clipped u).
    { clear close. induction t as [| t IH]; intros u member; simpl; [| do 2 (apply mean_ext; intros); auto].
      assert (0 <= g u <= 1) by (apply mean_between; auto using draw_v_is_law). unfold clipped. by_cases. }
    rewrite !alternating_expected. unfold over_h. rewrite !(mean_ext _ _ _ _ same).
    apply close; auto. intros u. unfold clipped. by_cases.
  Qed.

  (** After one step the start's hidden layer is forgotten, so it may be one that has stationary mass. *)
  Lemma alternating_distance_lt t c :
    0 < c -> starts_within (alternating G) (S t) c -> distance (alternating G) (S t) < c.
  Proof.
    intros c_pos close. apply largest_lt; [assumption |]. intros (v, h) (in_v & _)%in_prod_iff.
    assert (exists h', In h' (h_states G) /\ 0 < pi (alternating G) (v, h')) as (h' & in_h' & mass)
      by now apply valid.
    apply (Rle_lt_trans _ _ _ (TV_to_pi _ alternating_is_chain _ c (v, h') close (in_prod _ _ _ _ in_v in_h'))).
    nra.
  Qed.

  (** A geometric decay gives a mixing time. *)
  Lemma alternating_tau_le c rho eps : 0 < c -> 0 < rho < 1 -> 0 < eps ->
    (forall t, starts_within (alternating G) (S t) (c * rho ^ t)) ->
    mixes (alternating G) eps /\ tau (alternating G) eps <= 1 + Rmax 0 (ceil (ln (c / eps) / ln (1 / rho))).
  Proof.
    intros c_pos rho_range eps_pos decay. set (steps := ln (c / eps) / ln (1 / rho)).
    destruct (ceil_natural steps) as (t & rounded). rewrite <- rounded, Rplus_comm, <- S_INR.
    apply tau_le, alternating_distance_lt; [assumption |].
    apply starts_within_weaken with (1 := decay t), geometric_steps; auto.
    rewrite rounded. apply Rmax_Rle. right. apply ceil_bounds.
  Qed.
End Sampler.

(** * The conditionals of any joint law make a sampler, wherever they are defined *)

Section JointLaw.
  Context {V H : Type} (vs : list V) (hs : list H) (w : V -> H -> R).
  Let row v := sum hs (fun h => w v h).
  Let col h := sum vs (fun v => w v h).
  Definition of_weights :=
    Sampler V H vs hs
    (fun v h => w v h / row v) (fun h v => w v h / col h) (fun x => w (fst x) (snd x) / sum vs row).

  Hypotheses (vs_distinct : NoDup vs) (hs_distinct : NoDup hs) (nonneg : forall v h, 0 <= w v h).
  Hypotheses (rows_pos : forall v, In v vs -> 0 < row v) (cols_pos : forall h, In h hs -> 0 < col h).

  Lemma share_is_law {X} (l : list X) f :
    (forall x, 0 <= f x) -> 0 < sum l f -> is_law l (fun x => f x / sum l f).
  Proof. intros. split; [intros; apply div_nonneg; auto using Rlt_le | rewrite sum_div; field; lra]. Qed.

  Theorem joint_law_is_sampler : 0 < sum vs row -> is_sampler of_weights.
  Proof.
    intros total.
    assert (h_laws : forall v, In v vs -> is_law hs (draw_h of_weights v))
      by (intros; apply (share_is_law hs (w v)), rows_pos; auto).
    assert (v_laws : forall h, In h hs -> is_law vs (draw_v of_weights h))
      by (intros; apply (share_is_law vs (fun v => w v h)), cols_pos; auto).
    do 4 (split; [assumption |]). split; [split; [now apply pairs_NoDup | split; [| split]] |].
    - intros (v, h) (in_v & _)%in_prod_iff. split.
      + intros (v', h') (? & ?)%in_prod_iff. apply Rmult_le_pos; [now apply h_laws | now apply v_laws].
      + transitivity (mean (list_prod vs hs) (step (alternating of_weights) (v, h)) (fun _ => 1));
          [apply sum_ext; intros; ring |].
        rewrite (alternating_step_mean of_weights), (mean_ext _ _ _ (fun _ => 1)); auto using mean_const.
    - split; [intros; apply div_nonneg; auto using Rlt_le |].
      simpl. rewrite sum_div, sum_pairs. now apply Rinv_r, Rgt_not_eq.
    - intros (v', h') (_ & in_h%cols_pos)%in_prod_iff. unfold mean. simpl. rewrite sum_pairs. simpl.
      rewrite (sum_ext _ _ (fun v => w v h' * (w v' h' / col h' / sum vs row))).
      + rewrite sum_scale_r. fold (col h'). field. lra.
      + intros v in_v%rows_pos. rewrite sum_scale_r, sum_div. change (sum hs (w v)) with (row v). field. lra.
    - intros v in_v%rows_pos. destruct (decide (exists h, In h hs /\ 0 < w v h)) as [(h & ? & ?) | none].
      + exists h. split; [| apply Rdiv_lt_0_compat]; assumption.
      + enough (row v = 0) by lra. apply sum_zero; intros h ?. destruct (nonneg v h); [elim none |]; eauto.
  Qed.
End JointLaw.
