(** A unit that differs makes a unit of the other layer differ with probability at most tanh (|w| / 4).
    All the upper bounds follow from that. *)
From Formal Require Export Units Models.

Definition influences (M : model) := each (fun w => tanh (Rabs w / 4)) (weights M).
Definition nonnegative (A : matrix) := forall i j, 0 <= A i j.

Lemma influences_nonnegative M : nonnegative (influences M).
Proof. intros i j. apply tanh_nonneg. pose proof (Rabs_pos (weights M i j)). lra. Qed.

Lemma transpose_nonnegative A : nonnegative A -> nonnegative (transpose A).
Proof. intros nonneg i j. apply nonneg. Qed.

Lemma norm1_nonneg A : 0 <= norm1 A.
Proof. apply largest_nonneg. Qed.

Lemma column_le_norm1 (A : matrix) j :
  In j (range (cols A)) -> sum (range (rows A)) (fun i => Rabs (A i j)) <= norm1 A.
Proof. apply (largest_ge _ (fun j => sum (range (rows A)) (fun i => Rabs (A i j)))). Qed.

Lemma column_sum_le_norm1 (A : matrix) j :
  In j (range (cols A)) -> sum (range (rows A)) (fun i => A i j) <= norm1 A.
Proof.
  intros inside%column_le_norm1. eapply Rle_trans; [apply sum_le; intros; apply Rle_abs | exact inside].
Qed.

Lemma norm1_of_tanh W : norm1 (each (fun w => tanh (Rabs w / 4)) W) <= norm1 W / 4.
Proof.
  pose proof (norm1_nonneg W). apply largest_le; [lra |]. intros j inside%(column_le_norm1 W).
  apply Rle_trans with (sum (range (rows W)) (fun i => Rabs (W i j) / 4)); [| rewrite sum_div; lra].
  apply sum_le; intros i _. simpl. pose proof (Rabs_pos (W i j)).
  rewrite Rabs_pos_eq by (apply tanh_nonneg; lra). apply tanh_below_identity. lra.
Qed.

(** * One half-step, which draws a layer of [rows A] units given one of [cols A] *)

(** The drawn units are independent, and [A i j] bounds the effect of given unit j on drawn unit i. *)
Definition half_step (K L : nat) (A : matrix) (P : layer -> layer -> R) :=
  nonnegative A /\ exists p : layer -> nat -> nat -> R,
    (forall h, unit_laws K (p h))
    /\ (forall h v, In v (layers K (rows A)) -> P h v = independent (p h) v)
    /\ forall h h' i, In h (layers L (cols A)) -> In h' (layers L (cols A)) ->
      separation (range K) (p h i) (p h' i) <= weighted (cols A) (A i) h h' ^ 2.

(** Up to [slack], changing unit i changes f by at most [c i]. *)
Definition smooth (K n : nat) (slack : R) (c : nat -> R) (f : layer -> R) :=
  forall v v', In v (layers K n) -> In v' (layers K n) -> f v - f v' <= slack + weighted n c v v'.

(** The vector A'c. *)
Definition pull (A : matrix) (c : nat -> R) (j : nat) := sum (range (rows A)) (fun i => c i * A i j).

Lemma pull_const A c j : 0 <= c -> In j (range (cols A)) -> pull A (fun _ => c) j <= c * norm1 A.
Proof. intros. unfold pull. rewrite sum_scale_l. now apply Rmult_le_compat_l, column_sum_le_norm1. Qed.

Lemma weighted_pull (A : matrix) c h h' :
  sum (range (rows A)) (fun i => c i * weighted (cols A) (A i) h h') = weighted (cols A) (pull A c) h h'.
Proof.
  unfold weighted, pull. erewrite sum_ext by (intros; symmetry; apply sum_scale_l).
  rewrite sum_swap. apply sum_ext; intros. rewrite <- sum_scale_r. apply sum_ext; intros. ring.
Qed.

Lemma bounded_is_smooth K n f : (forall v, 0 <= f v <= 1) -> smooth K n 0 (fun _ => 1) f.
Proof.
  intros unit v v' member member'. pose proof (unit v). pose proof (unit v').
  destruct (equal_or_apart K n v v' member member') as [<- | apart]; [| lra].
  assert (0 <= weighted n (fun _ => 1) v v) by (apply weighted_nonneg; intros; lra). lra.
Qed.

Lemma smooth_spread K n slack c f v v' : (forall i, 0 <= c i) -> smooth K n slack c f ->
  In v (layers K n) -> In v' (layers K n) -> f v - f v' <= slack + sum (range n) c.
Proof.
  intros nonneg is_smooth member member'.
  pose proof (is_smooth v v' member member'). pose proof (weighted_le_sum n c v v' nonneg). lra.
Qed.

Section HalfStep.
  Variables (K L : nat) (A : matrix) (P : layer -> layer -> R).
  Hypothesis half : half_step K L A P.
  Notation drawn := (layers K (rows A)).
  Notation given := (layers L (cols A)).

  Lemma half_step_is_law h : is_law drawn (P h).
  Proof.
    destruct half as (_ & p & laws & product & _).
    destruct (independent_is_law K (rows A) _ (laws h)) as [nonneg total].
    split; [intros; rewrite product; auto | now rewrite (sum_ext _ _ _ (product h))].
  Qed.

  Lemma half_step_coupling h h' : In h given -> In h' given ->
    exists J, is_coupling drawn (P h) (P h') J /\ forall c, (forall i, 0 <= c i) ->
      cost drawn (weighted (rows A) c) J <= weighted (cols A) (pull A c) h h'.
  Proof.
    intros member member'. destruct half as (nonneg & p & laws & product & close).
    destruct (layer_coupling K (rows A) _ _ (laws h) (laws h')) as (J & (J_nonneg & left & right) & costs).
    exists J. split; [repeat split; intros; rewrite ?product; auto |].
    intros c c_nonneg. rewrite costs, <- weighted_pull. apply sum_le; intros i _.
    apply Rmult_le_compat_l; [auto |].
    apply le_of_squares; [now apply weighted_nonneg |].
    eapply Rle_trans; [apply TV_squared_le_separation; apply laws | auto].
  Qed.

  Lemma half_step_smooth slack c f : (forall i, 0 <= c i) -> smooth K (rows A) slack c f ->
    smooth L (cols A) slack (pull A c) (fun h => mean drawn (P h) f).
  Proof.
    intros nonneg is_smooth h h' member member'.
    destruct (half_step_coupling h h' member member') as (J & coupling & costs).
    rewrite <- (cost_of_difference _ _ _ _ _ _ coupling).
    eapply Rle_trans; [apply (cost_le _ _ _ _ _ _ coupling is_smooth) |].
    rewrite cost_plus, (cost_of_constant _ _ _ _ _ (half_step_is_law h) coupling).
    now apply Rplus_le_compat_l, costs.
  Qed.

  Lemma half_step_contracts slack c f : 0 <= c -> smooth K (rows A) slack (fun _ => c) f ->
    smooth L (cols A) slack (fun _ => c * norm1 A) (fun h => mean drawn (P h) f).
  Proof.
    intros nonneg is_smooth%half_step_smooth h h' member member'; [| auto].
    apply (Rle_trans _ _ _ (is_smooth h h' member member')), Rplus_le_compat_l, weighted_le.
    intros. now apply pull_const.
  Qed.

  Lemma half_step_constant :
    largest given (fun h => largest given (fun h' => transport drawn hamming (P h) (P h') / hamming h h'))
    <= norm1 A.
  Proof.
    pose proof (norm1_nonneg A). apply largest_le; [assumption |]; intros h member.
    apply largest_le; [assumption |]; intros h' member'.
    destruct (hamming_nonneg h h') as [apart | <-]; [| unfold Rdiv; rewrite Rinv_0; lra].
    apply div_le_iff; [assumption |].
    destruct (half_step_coupling h h' member member') as (J & coupling & costs).
    eapply Rle_trans; [apply (transport_le_cost _ _ _ J); auto using hamming_nonneg |].
    apply Rle_trans with (cost drawn (weighted (rows A) (fun _ => 1)) J).
    { apply (cost_le _ _ _ _ _ _ coupling). intros v v' inside _. rewrite (weighted_const K) by assumption.
      lra. }
    eapply Rle_trans; [apply costs; intros; lra |].
    rewrite <- (weighted_const L (cols A)) by assumption. apply weighted_le; intros.
    rewrite <- (Rmult_1_l (norm1 A)). apply pull_const; [lra | assumption].
  Qed.

  (** If k given units differ, the drawn laws are only a multiple of sqrt k apart. *)
  Lemma half_step_TV h h' : In h given -> In h' given ->
    TV drawn (P h) (P h') ^ 2 <= weighted (cols A) (fun _ => norm1 (transpose A) * norm1 A) h h'.
  Proof.
    intros member member'. destruct half as (nonneg & p & laws & product & close).
    replace (TV drawn (P h) (P h')) with (TV drawn (independent (p h)) (independent (p h')))
      by (unfold TV; f_equal; apply sum_ext; intros; now rewrite !product).
    eapply Rle_trans; [apply TV_squared_le_separation; now apply independent_is_law |].
    eapply Rle_trans; [now apply separation_subadditive |].
    apply Rle_trans with (weighted (cols A) (pull A (fun _ => norm1 (transpose A))) h h').
    - rewrite <- weighted_pull. apply sum_le; intros i inside.
      apply (Rle_trans _ _ _ (close h h' i member member')).
      rewrite <- Rsqr_pow2. apply Rmult_le_compat_r; [now apply weighted_nonneg |].
      eapply Rle_trans; [now apply weighted_le_sum | now apply (column_sum_le_norm1 (transpose A))].
    - apply weighted_le; intros. auto using pull_const, norm1_nonneg.
  Qed.
End HalfStep.

(** * Both conditionals of a model are half-steps *)

Lemma tanh_of_weighted n c h h' : (forall j, 0 <= c j) ->
  tanh (weighted n c h h' / 4) <= weighted n (fun j => tanh (c j / 4)) h h'.
Proof.
  intros nonneg. unfold weighted. rewrite <- sum_div. eapply Rle_trans; [apply tanh_of_sum | apply sum_le].
  - intros j. apply div_nonneg; [apply Rmult_le_pos; [auto | apply indicator_range] | lra].
  - intros j _. destruct (indicator_cases (value h j <> value h' j)) as [[_ ->] | [_ ->]].
    + rewrite !Rmult_1_r. lra.
    + replace (c j * 0 / 4) with 0 by lra. rewrite tanh_zero. lra.
Qed.

(** Each given unit j that differs widens the range of unit i's log ratios by at most |W i j|. *)
Lemma conditional_is_half_step K L (W : matrix) (u : layer -> layer -> R) a w : (1 <= K)%nat ->
  (forall i j, interacts_within K L (w i j) (Rabs (W i j))) ->
  (forall h, exists c, forall v, u h v = exp (c + (sum (range (rows W)) (fun i => a i (value v i))
    + sum (range (rows W)) (fun i => sum (range (cols W)) (fun j => w i j (value v i) (value h j)))))) ->
  half_step K L (each (fun w => tanh (Rabs w / 4)) W) (fun h v => u h v / sum (layers K (rows W)) (u h)).
Proof.
  intros some_value interacts product.
  set (z h i k := a i k + sum (range (cols W)) (fun j => w i j k (value h j))).
  split; [intros i j; apply tanh_nonneg; pose proof (Rabs_pos (W i j)); lra |].
  exists (fun h i => softmax K (z h i)). split; [| split]; cbn [each rows cols entry].
  - intros h i. now apply softmax_is_law.
  - intros h v member. destruct (product h) as [c same].
    apply normalised_product with (c := c); try assumption.
    intros v'. unfold z. now rewrite sum_plus.
  - intros h h' i member member'. set (width := weighted (cols W) (fun j => Rabs (W i j)) h h').
    assert (0 <= width) by (apply weighted_nonneg; intros; apply Rabs_pos).
    apply Rle_trans with (tanh (width / 4) ^ 2).
    + apply softmax_separation; [assumption |]. intros k l k_value l_value.
      apply Rle_trans with (sum (range (cols W)) (fun j =>
        (w i j k (value h j) - w i j k (value h' j)) - (w i j l (value h j) - w i j l (value h' j)))).
      { unfold z. rewrite !sum_minus. lra. }
      apply sum_le; intros j inside.
      destruct (Nat.eq_dec (value h j) (value h' j)) as [-> | differs];
        [rewrite indicator_no by tauto; lra |].
      rewrite indicator_yes, Rmult_1_r by assumption. apply interacts; eauto using value_bounded.
    + apply pow_incr. split; [apply tanh_nonneg; lra | apply tanh_of_weighted; intros; apply Rabs_pos].
Qed.

Section Model.
  Variable M : model.
  Hypothesis family : pairwise M.

  Theorem visible_half_step : half_step (values M) 2 (influences M) (v_given M).
  Proof.
    destruct family as [some_value _ _ (a & b & w & interacts & terms)].
    apply (conditional_is_half_step _ _ (weights M) (fun h v => weight M v h) a w); try assumption.
    intros h. exists (sum (range (hidden M)) (fun j => b j (value h j))). intros v.
    unfold weight. rewrite terms. f_equal. unfold visible, hidden. ring.
  Qed.

  Theorem hidden_half_step : half_step 2 (values M) (transpose (influences M)) (h_given M).
  Proof.
    destruct family as [some_value _ _ (a & b & w & interacts & terms)].
    apply (conditional_is_half_step _ _ (transpose (weights M)) (weight M) b (fun j i l k => w i j k l));
      [lia | |].
    - intros j i l l' k k' ? ? ? ?. specialize (interacts i j k k' l l'). simpl. intuition lra.
    - intros v. exists (sum (range (visible M)) (fun i => a i (value v i))). intros h.
      unfold weight. rewrite terms, sum_swap. f_equal. apply Rplus_assoc.
  Qed.
End Model.
