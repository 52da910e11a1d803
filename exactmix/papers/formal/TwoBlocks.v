(** The RBM of Theorem 15 and S4. Matching halves of the layers are joined by r, and the others by -r.
    A state weighs exp(r * lead v * lead h), and each lead is distributed as that of fair coins. *)
From Formal Require Export TwoLayer Binomials.

Definition side (n i : nat) : R := if 2 * i <? n then 1 else -1.
Definition block_weights (n m : nat) (r : R) (i j : nat) := r * side n i * side m j.
Definition two_blocks (n m : nat) (r : R) := rbm n m (block_weights n m r) (fun _ => 0) (fun _ => 0).

(** For even n, the number of units that agree with 1, ..., 1, 0, ..., 0, less n/2. *)
Definition lead (n : nat) (v : layer) := sum (range n) (fun i => side n i * bit v i).

Lemma side_cases n i : side n i = 1 \/ side n i = -1.
Proof. unfold side. destruct (_ <? _); auto. Qed.

Lemma even_by_floor n : INR n = 2 * floor (INR n / 2) -> Nat.Even n.
Proof.
  destruct (floor_whole (INR n / 2)) as (z & ->). rewrite INR_IZR_INZ, <- mult_IZR. intros twice%eq_IZR.
  exists (Z.to_nat z). lia.
Qed.

(** * The size of the weights *)

Lemma block_weights_abs n m r i j : 0 <= r -> Rabs (block_weights n m r i j) = r.
Proof.
  intros nonneg. unfold block_weights.
  destruct (side_cases n i) as [-> | ->], (side_cases m j) as [-> | ->]; by_cases.
Qed.

Lemma two_blocks_normmax n m r : 0 <= r -> normmax (weights (two_blocks n m r)) <= r.
Proof. intros nonneg. do 2 (apply largest_le; [assumption | intros]). right. now apply block_weights_abs. Qed.

Lemma norm1_of_constant_size (A : matrix) r :
  (1 <= cols A)%nat -> (forall i j, Rabs (A i j) = r) -> norm1 A = INR (rows A) * r.
Proof.
  intros some size. unfold norm1. rewrite (largest_ext _ _ (fun _ => INR (rows A) * r)).
  - apply Rle_antisym; [| now apply (largest_ge _ (fun _ => _) O), in_range].
    apply largest_le; [| intros; lra]. rewrite <- (size O O). auto using Rmult_le_pos, pos_INR, Rabs_pos.
  - intros j _. rewrite <- sum_range_const. now apply sum_ext.
Qed.

Lemma two_blocks_norm1 n m r : (1 <= n)%nat -> (1 <= m)%nat -> 0 <= r ->
  norm1 (weights (two_blocks n m r)) = INR n * r /\ norm1 (transpose (weights (two_blocks n m r))) = INR m * r.
Proof. split; apply norm1_of_constant_size; simpl; auto using block_weights_abs. Qed.

Lemma zero_biases n : every (fun x => x = 0) (column n (fun _ => 0)).
Proof. now intros i j _ _. Qed.

(** * Sums over a layer *)

Lemma sum_signed_units n s f : (forall i, s i = 1 \/ s i = -1) ->
  sum (layers 2 n) (fun v => f (sum (range n) (fun i => s i * (bit v i - 1 / 2)))) = coins n f.
Proof.
  revert s f. induction n as [| n IH]; intros s f signs.
  - rewrite coins_0. simpl. ring.
  - rewrite sum_layers, (sum_ext _ _ (fun x => coins n (fun y => f (y + s O * (INR x - 1 / 2))))).
    + rewrite coins_S. simpl. rewrite Rplus_0_r.
      destruct (signs O) as [-> | ->]; [| rewrite Rplus_comm]; f_equal; apply coins_ext; intros; f_equal; lra.
    + intros x _. rewrite <- (IH (fun i => s (S i))) by auto.
      apply sum_ext; intros v _. now rewrite sum_range_first, Rplus_comm.
Qed.

Lemma sides_balance n : Nat.Even n -> sum (range n) (side n) = 0.
Proof.
  intros (p & ->). unfold range. replace (2 * p)%nat with (p + p)%nat at 1 by lia.
  rewrite seq_app, sum_app, (sum_ext (seq 0 p) _ (fun _ => 1)), (sum_ext (seq (0 + p) p) _ (fun _ => -1)).
  - rewrite !sum_const, !seq_length. ring.
  - intros i ?%in_seq. unfold side. destruct (Nat.ltb_spec (2 * i) (2 * p)); [lia | reflexivity].
  - intros i ?%in_seq. unfold side. destruct (Nat.ltb_spec (2 * i) (2 * p)); [reflexivity | lia].
Qed.

Lemma sum_leads n f : Nat.Even n -> sum (layers 2 n) (fun v => f (lead n v)) = coins n f.
Proof.
  intros even. rewrite <- (sum_signed_units n (side n)) by apply side_cases. apply sum_ext; intros v _. f_equal.
  symmetry. erewrite sum_ext by (intros; apply Rmult_minus_distr_l).
  rewrite sum_minus, sum_scale_r, sides_balance by assumption. unfold lead. ring.
Qed.

(** * The law of the model *)

Section TwoBlocks.
  Variables (n m : nat) (r : R).
  Hypotheses (n_even : Nat.Even n) (m_even : Nat.Even m).
  Notation M := (two_blocks n m r).

  Lemma two_blocks_values : (1 <= values M)%nat.
  Proof. simpl. lia. Qed.

  Lemma two_blocks_mixes : mixes (gibbs M) (1 / 4).
  Proof. apply gibbs_mixes; [apply two_blocks_values | lra]. Qed.

  Lemma two_blocks_weight v h : weight M v h = exp (r * lead n v * lead m h).
  Proof.
    unfold weight, lead; simpl. f_equal.
    rewrite !sum_scale_l, !Rmult_0_l, !Rplus_0_l, Rmult_assoc, <- sum_times_sum.
    do 2 (rewrite <- sum_scale_l; apply sum_ext; intros). unfold block_weights. ring.
  Qed.

  Lemma sum_over_hidden v f : sum (hiddens M) (fun h => weight M v h * f (lead m h))
    = coins m (fun y => exp (r * lead n v * y) * f y).
  Proof. rewrite <- sum_leads by assumption. apply sum_ext; intros. now rewrite two_blocks_weight. Qed.

  Lemma sum_over_visible h f : sum (visibles M) (fun v => weight M v h * f (lead n v))
    = coins n (fun x => exp (r * lead m h * x) * f x).
  Proof.
    rewrite <- sum_leads by assumption. apply sum_ext; intros. rewrite two_blocks_weight. do 2 f_equal. ring.
  Qed.

  (** The weight of a visible layer with lead x. *)
  Definition lead_weight (x : R) := coins m (fun y => exp (r * x * y)).

  Lemma lead_weight_pos x : 0 < lead_weight x.
  Proof.
    unfold lead_weight. rewrite coins_exp. apply pow_lt. unfold cosh.
    pose proof (exp_pos (r * x / 2)). pose proof (exp_pos (- (r * x / 2))). lra.
  Qed.

  Lemma sum_over_states f : sum (visibles M) (fun v => sum (hiddens M) (fun h => weight M v h * f (lead n v)))
    = coins n (fun x => lead_weight x * f x).
  Proof.
    rewrite <- sum_leads by assumption. apply sum_ext; intros v _.
    rewrite (sum_over_hidden v (fun _ => f (lead n v))). unfold lead_weight.
    rewrite (Rmult_comm (coins _ _)), <- coins_scale. apply coins_ext; intros. ring.
  Qed.

  Definition with_lead (P : R -> Prop) (x : layer * layer) := P (lead n (fst x)).

  Lemma mass_with_lead P :
    mass (gibbs M) (with_lead P) = coins n (fun x => lead_weight x * indicator (P x)) / partition M.
  Proof. unfold mass. now rewrite gibbs_pi_mean, <- sum_over_states. Qed.

  (** Complementing every unit keeps the weight and negates the lead. *)
  Lemma mass_at_most_half (P : R -> Prop) : (forall x, P x -> 0 < x) -> mass (gibbs M) (with_lead P) <= 1 / 2.
  Proof.
    intros positive. apply Rle_trans with (mass (gibbs M) (with_lead (Rlt 0))).
    - apply mean_le; [apply gibbs_is_chain, two_blocks_values |]. intros x _.
      destruct (indicator_cases (with_lead P x)) as [(?%positive & ->) | (_ & ->)]; [| apply indicator_range].
      rewrite indicator_yes by assumption. lra.
    - rewrite mass_with_lead. apply div_le_iff; [apply partition_pos, two_blocks_values |].
      replace (partition M) with (coins n lead_weight).
      + enough (2 * coins n (fun x => lead_weight x * indicator (0 < x)) <= coins n lead_weight) by lra.
        apply coins_half; intros x; [left; apply lead_weight_pos |].
        unfold lead_weight. rewrite <- coins_mirror. apply coins_ext; intros. f_equal. ring.
      + rewrite (coins_ext _ _ (fun x => lead_weight x * 1)), <- sum_over_states by (intros; ring).
        do 2 (apply sum_ext; intros). ring.
  Qed.

  Lemma mass_ge_term (P : R -> Prop) k : (k <= n)%nat -> P (INR k - INR n / 2) ->
    binomial n k * lead_weight (INR k - INR n / 2) / partition M <= mass (gibbs M) (with_lead P).
  Proof.
    intros small member. rewrite mass_with_lead.
    apply Rmult_le_compat_r; [left; apply Rinv_0_lt_compat, partition_pos, two_blocks_values |].
    eapply Rle_trans; [| apply coins_ge_term with (2 := small)].
    - cbv beta. rewrite indicator_yes by assumption. lra.
    - intros x. apply Rmult_le_pos; [left; apply lead_weight_pos | apply indicator_range].
  Qed.
End TwoBlocks.
