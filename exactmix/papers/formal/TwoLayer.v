(** The alternating Gibbs sampler of any model is a Markov chain, and it works one layer at a time. *)
From Formal Require Export Alternating.

(** * Layers *)

Lemma in_layers K n v : In v (layers K n) <-> length v = n /\ Forall (fun x => (x < K)%nat) v.
Proof.
  revert v. induction n as [| n IH]; intros v; simpl.
  - split; [intros [<- | []]; auto | intros (empty & _); destruct v; [auto | discriminate]].
  - rewrite in_flat_map. split.
    + intros (x & ?%in_range & (u & <- & (<- & ?)%IH)%in_map_iff). auto.
    + intros (size & small). destruct small as [| x u ? ?]; [discriminate |].
      exists x. rewrite in_range.
      split; [assumption | apply in_map, IH; auto].
Qed.

Lemma layers_NoDup K n : NoDup (layers K n).
Proof.
  induction n; simpl; [repeat constructor; auto |].
  apply NoDup_tagged; auto using range_NoDup. now intros * [= -> ->].
Qed.

Lemma constant_in_layers K n x : (x < K)%nat -> In (repeat x n) (layers K n).
Proof.
  intros small. apply in_layers. split; [apply repeat_length |].
  apply Forall_forall. now intros y ->%repeat_spec.
Qed.

Lemma sum_layers K n f : sum (layers K (S n)) f = sum (range K) (fun x => sum (layers K n) (fun v => f (x :: v))).
Proof. simpl. rewrite sum_flat_map. apply sum_ext; intros. apply sum_map. Qed.

(** * The sampler *)

Section Gibbs.
  Variable M : model.
  Hypothesis some_value : (1 <= values M)%nat.
  Notation V := (visibles M).
  Notation H := (hiddens M).
  Notation X := (states (gibbs M)).

  Lemma visibles_inhabited : In (repeat O (visible M)) V.
  Proof. now apply constant_in_layers. Qed.

  Lemma hiddens_inhabited : In (repeat O (hidden M)) H.
  Proof. apply constant_in_layers; auto. Qed.

  Lemma weight_pos v h : 0 < weight M v h.
  Proof. apply exp_pos. Qed.

  Lemma visible_weight_pos v : 0 < sum H (fun h => weight M v h).
  Proof. eauto using sum_pos, hiddens_inhabited, weight_pos. Qed.

  Lemma hidden_weight_pos h : 0 < sum V (fun v => weight M v h).
  Proof. eauto using sum_pos, visibles_inhabited, weight_pos. Qed.

  Lemma partition_pos : 0 < partition M.
  Proof. eapply sum_pos; eauto using visibles_inhabited, visible_weight_pos. Qed.

  Lemma h_given_pos v h : 0 < h_given M v h.
  Proof. apply Rdiv_lt_0_compat; auto using weight_pos, visible_weight_pos. Qed.

  Lemma v_given_pos h v : 0 < v_given M h v.
  Proof. apply Rdiv_lt_0_compat; auto using weight_pos, hidden_weight_pos. Qed.

  Lemma gibbs_pi_pos x : 0 < pi (gibbs M) x.
  Proof. apply Rdiv_lt_0_compat; auto using weight_pos, partition_pos. Qed.

  Lemma h_given_is_law v : is_law H (h_given M v).
  Proof. apply (normalised_law H _ _ hiddens_inhabited), weight_pos. Qed.

  Lemma v_given_is_law h : is_law V (v_given M h).
  Proof. apply (normalised_law V (fun v => weight M v h) _ visibles_inhabited). auto using weight_pos. Qed.

  (** [gibbs M] is [alternating sampler_of], by unfolding both. *)
  Definition sampler_of := of_weights V H (weight M).

  Lemma gibbs_is_sampler : is_sampler sampler_of.
  Proof.
    apply joint_law_is_sampler; try apply layers_NoDup; intros;
      [left; apply weight_pos | apply visible_weight_pos | apply hidden_weight_pos | apply partition_pos].
  Qed.

  (** A step is two half-steps. *)
  Lemma gibbs_step_mean x f :
    mean X (step (gibbs M) x) f = mean H (h_given M (fst x)) (fun h => mean V (v_given M h) (fun v => f (v, h))).
  Proof. apply (alternating_step_mean sampler_of). Qed.

  Lemma gibbs_pi_mean f :
    mean X (pi (gibbs M)) f = sum V (fun v => sum H (fun h => weight M v h * f (v, h))) / partition M.
  Proof.
    unfold mean; simpl. rewrite sum_pairs. do 2 (rewrite <- sum_div; apply sum_ext; intros). simpl. lra.
  Qed.

  (** Redrawing one layer leaves a weighted sum as it is. *)
  Lemma redraw_hidden v f :
    sum H (fun h => weight M v h * mean H (h_given M v) f) = sum H (fun h => weight M v h * f h).
  Proof.
    rewrite sum_scale_r. unfold mean, h_given. rewrite <- sum_scale_l. apply sum_ext; intros h _.
    change (sum H (weight M v)) with (sum H (fun h => weight M v h)). field. apply Rgt_not_eq, visible_weight_pos.
  Qed.

  Lemma redraw_visible h f :
    sum V (fun v => weight M v h * mean V (v_given M h) f) = sum V (fun v => weight M v h * f v).
  Proof.
    rewrite sum_scale_r. unfold mean, v_given. rewrite <- sum_scale_l. apply sum_ext; intros.
    field. apply Rgt_not_eq, hidden_weight_pos.
  Qed.

  Theorem gibbs_is_chain : is_chain (gibbs M).
  Proof. apply (alternating_is_chain _ gibbs_is_sampler). Qed.

  Lemma gibbs_primitive : primitive (gibbs M).
  Proof.
    exists 1%nat. intros x y _ member. unfold law, after, mean.
    erewrite sum_ext by (intros; apply Rmult_comm).
    rewrite sum_pick' by (assumption || apply gibbs_is_chain).
    apply Rmult_lt_0_compat; [apply h_given_pos | apply v_given_pos].
  Qed.

  Lemma gibbs_mixes eps : 0 < eps -> mixes (gibbs M) eps.
  Proof. apply primitive_mixes; [apply gibbs_is_chain | apply gibbs_primitive]. Qed.

  (** * One layer at a time *)

  (** Half-steps turn a function of one layer into its mean given the other. *)
  Definition given_v (g : layer -> R) (v : layer) := mean H (h_given M v) g.
  Definition given_h (g : layer -> R) (h : layer) := mean V (v_given M h) g.
  Definition sweeps (t : nat) (g : layer -> R) := Nat.iter t (fun u => given_h (given_v u)) g.

  (** It is enough to bound how far apart the laws of the last hidden layer are. *)
  Lemma gibbs_starts_within t c :
    (forall g, (forall h, 0 <= g h <= 1) ->
      forall v v', In v V -> In v' V -> given_v (sweeps t g) v - given_v (sweeps t g) v' <= c) ->
    starts_within (gibbs M) (S t) c.
  Proof. apply (alternating_starts_within _ gibbs_is_sampler). Qed.

  Lemma gibbs_distance_lt t c : 0 < c -> starts_within (gibbs M) t c -> distance (gibbs M) t < c.
  Proof. apply distance_lt; auto using gibbs_is_chain, gibbs_pi_pos. Qed.

  (** A geometric decay gives a mixing time. *)
  Lemma gibbs_tau_le c rho eps : 0 < c -> 0 < rho < 1 -> 0 < eps ->
    (forall t, starts_within (gibbs M) (S t) (c * rho ^ t)) ->
    tau (gibbs M) eps <= 1 + Rmax 0 (ceil (ln (c / eps) / ln (1 / rho))).
  Proof. intros. now apply (alternating_tau_le _ gibbs_is_sampler). Qed.
End Gibbs.
