(** Means, total variation and couplings of laws on a list of outcomes. *)
From Formal Require Export Numbers.

Section Laws.
  Context {X : Type} (outcomes : list X).
  Implicit Types (p q f g : X -> R) (d J : X -> X -> R).
  Notation mean := (mean outcomes).
  Notation is_law := (is_law outcomes).
  Notation TV := (TV outcomes).

  (** * Means *)

  Lemma mean_ext p f g : (forall x, In x outcomes -> f x = g x) -> mean p f = mean p g.
  Proof. intros same. apply sum_ext; intros x member. now rewrite same. Qed.

  Lemma mean_plus p f g : mean p (fun x => f x + g x) = mean p f + mean p g.
  Proof. unfold Definitions.mean. rewrite <- sum_plus. apply sum_ext; intros; ring. Qed.

  Lemma mean_minus p f g : mean p (fun x => f x - g x) = mean p f - mean p g.
  Proof. unfold Definitions.mean. rewrite <- sum_minus. apply sum_ext; intros; ring. Qed.

  Lemma mean_scale p c f : mean p (fun x => c * f x) = c * mean p f.
  Proof. unfold Definitions.mean. rewrite <- sum_scale_l. apply sum_ext; intros; ring. Qed.

  Lemma mean_const p c : is_law p -> mean p (fun _ => c) = c.
  Proof. intros (_ & one). unfold Definitions.mean. rewrite sum_scale_r, one. ring. Qed.

  Lemma mean_le p f g : is_law p -> (forall x, In x outcomes -> f x <= g x) -> mean p f <= mean p g.
  Proof. intros (nonneg & _) below. apply sum_le; intros. apply Rmult_le_compat_l; auto. Qed.

  Lemma mean_at_most p f c : is_law p -> (forall x, In x outcomes -> f x <= c) -> mean p f <= c.
  Proof. intros law below. rewrite <- (mean_const p c law). now apply mean_le. Qed.

  Lemma mean_at_least p f c : is_law p -> (forall x, In x outcomes -> c <= f x) -> c <= mean p f.
  Proof. intros law above. rewrite <- (mean_const p c law). now apply mean_le. Qed.

  Lemma mean_between p f lo hi :
    is_law p -> (forall x, In x outcomes -> lo <= f x <= hi) -> lo <= mean p f <= hi.
  Proof. intros law between. split; [apply mean_at_least | apply mean_at_most]; auto; apply between. Qed.

  Lemma mean_ge_term p f x :
    is_law p -> (forall y, In y outcomes -> 0 <= f y) -> In x outcomes -> p x * f x <= mean p f.
  Proof. intros (nonneg & _) ? ?. apply (sum_ge_term _ (fun y => p y * f y)); auto using Rmult_le_pos. Qed.

  (** Values within c of each other have means within c of each other. *)
  Lemma means_close p q f c : is_law p -> is_law q ->
    (forall x y, In x outcomes -> In y outcomes -> f x - f y <= c) -> mean p f - mean q f <= c.
  Proof.
    intros p_law q_law close. enough (mean p f <= mean q f + c) by lra.
    apply mean_at_most; [assumption | intros x in_x]. enough (f x - c <= mean q f) by lra.
    apply mean_at_least; [assumption | intros y in_y]. specialize (close x y in_x in_y). lra.
  Qed.

  Lemma law_inhabited p : is_law p -> exists x, In x outcomes.
  Proof. intros (_ & one). destruct outcomes as [| x l]; [simpl in one; lra | exists x; now left]. Qed.

  Lemma law_range p x : is_law p -> In x outcomes -> 0 <= p x <= 1.
  Proof. intros (nonneg & <-) member. auto using sum_ge_term. Qed.

  Lemma normalised_law f x : In x outcomes -> (forall y, 0 < f y) -> is_law (fun y => f y / sum outcomes f).
  Proof.
    intros member pos. assert (0 < sum outcomes f) by eauto using sum_pos. split.
    - intros. apply div_nonneg; auto using Rlt_le.
    - rewrite sum_div. field. lra.
  Qed.

  (** * Total variation *)

  Lemma TV_nonneg p q : 0 <= TV p q.
  Proof. apply div_nonneg; [apply sum_nonneg; intros; apply Rabs_pos | lra]. Qed.

  Lemma TV_sym p q : TV p q = TV q p.
  Proof. unfold Definitions.TV. f_equal. apply sum_ext; intros. apply Rabs_minus_sym. Qed.

  Lemma TV_excess p q : is_law p -> is_law q -> TV p q = sum outcomes (fun x => Rmax (p x - q x) 0).
  Proof.
    intros (_ & p_one) (_ & q_one).
    rewrite (sum_ext _ _ (fun x => (Rabs (p x - q x) + (p x - q x)) / 2)) by (intros; by_cases).
    rewrite sum_div, sum_plus, sum_minus, p_one, q_one. unfold Definitions.TV. lra.
  Qed.

  (** Total variation is the most by which the means of a function with values in [0, 1] can differ. *)
  Lemma TV_ge_means p q f : is_law p -> is_law q ->
    (forall x, In x outcomes -> 0 <= f x <= 1) -> mean p f - mean q f <= TV p q.
  Proof.
    intros p_law q_law unit. rewrite TV_excess by assumption. unfold Definitions.mean. rewrite <- sum_minus.
    apply sum_le; intros x ?%unit. by_cases; nra.
  Qed.

  Lemma TV_le_means p q c : is_law p -> is_law q ->
    (forall f, (forall x, 0 <= f x <= 1) -> mean p f - mean q f <= c) -> TV p q <= c.
  Proof.
    intros p_law q_law close. rewrite TV_excess by assumption.
    eapply Rle_trans; [| apply (close (fun x => indicator (q x < p x))); intros; apply indicator_range].
    unfold Definitions.mean. rewrite <- sum_minus. apply sum_le; intros x _.
    destruct (indicator_cases (q x < p x)) as [(? & ->) | (? & ->)]; by_cases.
  Qed.

  Lemma means_le_spread p q f c : is_law p -> is_law q ->
    (forall x y, In x outcomes -> In y outcomes -> f x - f y <= c) -> mean p f - mean q f <= TV p q * c.
  Proof.
    intros p_law q_law close. destruct (law_inhabited p p_law) as (z & in_z).
    (* Shift f so that its values lie in [0, c]. *)
    set (top := largest outcomes (fun x => f x - f z) + f z).
    assert (shifted : forall x, In x outcomes -> 0 <= f x - (top - c) <= c).
    { intros x in_x. pose proof (largest_ge _ (fun x => f x - f z) x in_x). pose proof (close z x in_z in_x).
      enough (largest outcomes (fun y => f y - f z) <= c + f x - f z) by (unfold top; lra).
      apply largest_le; [lra |]. intros y in_y. specialize (close y x in_y in_x). lra. }
    apply Rle_trans with (mean p (fun x => f x - (top - c)) - mean q (fun x => f x - (top - c))).
    - rewrite !(mean_minus _ f), !mean_const by assumption. lra.
    - rewrite TV_excess, <- sum_scale_r by assumption. unfold Definitions.mean. rewrite <- sum_minus.
      apply sum_le; intros x ?%shifted. by_cases; nra.
  Qed.

  (** * Couplings *)

  Lemma independent_coupling p q : is_law p -> is_law q -> is_coupling outcomes p q (fun x y => p x * q y).
  Proof.
    intros (p_nonneg & p_one) (q_nonneg & q_one). repeat split; intros.
    - auto using Rmult_le_pos.
    - rewrite sum_scale_l, q_one. ring.
    - rewrite sum_scale_r, p_one. ring.
  Qed.

  Lemma cost_le p q J d d' : is_coupling outcomes p q J ->
    (forall x y, In x outcomes -> In y outcomes -> d x y <= d' x y) -> cost outcomes d J <= cost outcomes d' J.
  Proof. intros (nonneg & _) below. do 2 (apply sum_le; intros). apply Rmult_le_compat_l; auto. Qed.

  Lemma cost_scale J c d : cost outcomes (fun x y => c * d x y) J = c * cost outcomes d J.
  Proof. unfold cost. do 2 (rewrite <- sum_scale_l; apply sum_ext; intros). ring. Qed.

  Lemma cost_of_difference p q J f g : is_coupling outcomes p q J ->
    cost outcomes (fun x y => f x - g y) J = mean p f - mean q g.
  Proof.
    intros (_ & first & second).
    transitivity (cost outcomes (fun x _ => f x) J - cost outcomes (fun _ y => g y) J); unfold cost.
    - do 2 (rewrite <- sum_minus; apply sum_ext; intros). ring.
    - f_equal; [| rewrite sum_swap]; apply sum_ext; intros; rewrite sum_scale_r; f_equal; auto.
  Qed.

  Definition lipschitz d L f := forall x y, In x outcomes -> In y outcomes -> f x - f y <= L * d x y.

  Lemma means_le_cost p q J d L f :
    is_coupling outcomes p q J -> lipschitz d L f -> mean p f - mean q f <= L * cost outcomes d J.
  Proof.
    intros coupling smooth. rewrite <- (cost_of_difference p q J), <- cost_scale by assumption.
    now apply (cost_le p q).
  Qed.

  Lemma transport_le_cost p q J d : (forall x y, In x outcomes -> In y outcomes -> 0 <= d x y) ->
    is_coupling outcomes p q J -> transport outcomes d p q <= cost outcomes d J.
  Proof.
    intros d_nonneg coupling. apply inf_le with 0; [| eauto].
    intros r (J' & (nonneg & _) & ->). do 2 (apply sum_nonneg; intros). auto using Rmult_le_pos.
  Qed.

  Lemma means_le_transport p q d L f : is_law p -> is_law q -> 0 <= L -> lipschitz d L f ->
    mean p f - mean q f <= L * transport outcomes d p q.
  Proof.
    intros p_law q_law [L_pos | <-] smooth; pose proof (independent_coupling p q p_law q_law) as some.
    - rewrite Rmult_comm. apply div_le_iff, inf_ge; eauto.
      intros r (J & coupling & ->). apply div_le_iff; [assumption |].
      rewrite Rmult_comm. now apply means_le_cost.
    - pose proof (means_le_cost p q _ d 0 f some smooth). lra.
  Qed.
End Laws.

(** Averaging twice is averaging once under the mixture. *)
Lemma mean_mixture {X Y} (xs : list X) (ys : list Y) p (K : X -> Y -> R) f :
  mean ys (fun y => mean xs p (fun x => K x y)) f = mean xs p (fun x => mean ys (K x) f).
Proof.
  unfold mean. erewrite sum_ext by (intros; symmetry; apply sum_scale_r).
  rewrite sum_swap. apply sum_ext; intros x _. rewrite <- sum_scale_l. apply sum_ext; intros. ring.
Qed.

Lemma mixture_law {X Y} (xs : list X) (ys : list Y) p (K : X -> Y -> R) :
  is_law xs p -> (forall x, In x xs -> is_law ys (K x)) -> is_law ys (fun y => mean xs p (fun x => K x y)).
Proof.
  intros p_law rows. split.
  - intros y member. apply mean_at_least; [assumption |]. intros x in_x. now apply rows.
  - unfold mean. rewrite sum_swap, <- (proj2 p_law). apply sum_ext; intros x in_x.
    rewrite sum_scale_l, (proj2 (rows x in_x)). ring.
Qed.
