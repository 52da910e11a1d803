(** S2. Each unit's probability of differing passes through A = tanh (|W| / 4), and so decays at the
    rate of its spectral norm. *)
From Formal Require Export Influence Spectral.

Section Matrix.
  Variable A : matrix.

  (** The vector A'Ax, and the sum of the entries of x'(A'A)^t A'. *)
  Definition round_trip (x : nat -> R) := times (transpose A) (times A x).
  Definition paths (t : nat) := Nat.iter t (product (product (transpose A) A)) (transpose A).
  Definition reach (t : nat) (x : nat -> R) :=
    sum (range (cols A)) (fun j => x j * sum (range (rows A)) (paths t j)).

  Lemma paths_shape t : rows (paths t) = cols A /\ cols (paths t) = rows A.
  Proof. induction t; simpl; tauto. Qed.

  Lemma total_paths t : total (paths t) = reach t (fun _ => 1).
  Proof.
    unfold total. destruct (paths_shape t) as [-> ->]. apply sum_ext; intros. symmetry. apply Rmult_1_l.
  Qed.

  Lemma reach_0 x : reach 0 x = sum (range (rows A)) (times A x).
  Proof.
    unfold times. rewrite sum_swap. apply sum_ext; intros. rewrite sum_scale_r. apply Rmult_comm.
  Qed.

  (** A'A is symmetric, so its first factor can act on x. *)
  Lemma reach_S t x : reach (S t) x = reach t (round_trip x).
  Proof.
    set (y j := sum (range (rows A)) (paths t j)).
    transitivity (sum (range (cols A)) (fun j => x j * round_trip y j)).
    - apply sum_ext; intros j _. f_equal. unfold round_trip, times, y.
      cbn [paths Nat.iter nat_rect product transpose entry rows cols].
      rewrite sum_swap. erewrite sum_ext by (intros; rewrite sum_scale_l, <- sum_scale_r; reflexivity).
      rewrite sum_swap. apply sum_ext; intros. rewrite <- sum_scale_l. apply sum_ext; intros.
      apply Rmult_assoc.
    - etransitivity; [apply (times_adjoint (transpose A)) | apply (times_adjoint A y (times A x))].
  Qed.

  Lemma reach_in_norm t x : reach t x ^ 2 <= INR (rows A) * (norm2 A ^ (2 * t + 1)) ^ 2 * squares (cols A) x.
  Proof.
    revert x. pose proof (pos_INR (rows A)) as some_rows. induction t as [| t IH]; intros x.
    - rewrite reach_0, (sum_ext _ _ (fun i => 1 * times A x i)) by (intros; ring).
      eapply Rle_trans; [apply (cauchy_schwarz _ (fun _ => 1)) |]. rewrite sum_range_const.
      pose proof (Rmult_le_compat_l _ _ _ some_rows (norm2_bounds A x)). unfold squares in *. simpl Nat.add.
      lra.
    - rewrite reach_S. apply (Rle_trans _ _ _ (IH _)).
      replace (2 * S t + 1)%nat with (2 * t + 1 + 2)%nat by lia. rewrite (pow_add _ _ 2).
      set (s := norm2 A ^ (2 * t + 1)).
      apply Rle_trans with (INR (rows A) * s ^ 2 * (norm2 A ^ 2 * (norm2 A ^ 2 * squares (cols A) x)));
        [| right; ring].
      apply Rmult_le_compat_l; [auto using Rmult_le_pos, pow2_ge_0 |].
      eapply Rle_trans; [apply norm2_bounds_transpose |].
      auto using Rmult_le_compat_l, pow2_ge_0, norm2_bounds.
  Qed.

  Lemma paths_in_norm t : total (paths t) <= sqrt (INR (rows A) * INR (cols A)) * norm2 A ^ (2 * t + 1).
  Proof.
    rewrite total_paths. apply le_of_squares; [auto using Rmult_le_pos, sqrt_pos, pow_le, norm2_nonneg |].
    apply (Rle_trans _ _ _ (reach_in_norm _ _)). unfold squares.
    rewrite sum_range_const, Rpow_mult_distr, pow2_sqrt by auto using Rmult_le_pos, pos_INR. right. ring.
  Qed.
End Matrix.

Section Model.
  Variable M : model.
  Hypothesis family : pairwise M.
  Notation A := (influences M).

  Lemma pull_as_times B K n x f : smooth K n 0 (pull B x) f -> smooth K n 0 (times (transpose B) x) f.
  Proof.
    intros is_smooth v v' member member'. apply (Rle_trans _ _ _ (is_smooth v v' member member')).
    apply Rplus_le_compat_l, weighted_le; intros. right. apply sum_ext; intros. apply Rmult_comm.
  Qed.

  Lemma times_nonneg B x : nonnegative B -> (forall j, 0 <= x j) -> forall i, 0 <= times B x i.
  Proof. intros. apply sum_nonneg; intros. now apply Rmult_le_pos. Qed.

  Lemma given_v_smooth x g : (forall j, 0 <= x j) ->
    smooth 2 (hidden M) 0 x g -> smooth (values M) (visible M) 0 (times A x) (given_v M g).
  Proof.
    intros. now apply (pull_as_times (transpose A)), (half_step_smooth _ _ _ _ (hidden_half_step M family)).
  Qed.

  Lemma given_h_smooth x g : (forall i, 0 <= x i) ->
    smooth (values M) (visible M) 0 x g -> smooth 2 (hidden M) 0 (times (transpose A) x) (given_h M g).
  Proof. intros. now apply (pull_as_times A), (half_step_smooth _ _ _ _ (visible_half_step M family)). Qed.

  Lemma sweeps_inside t g : sweeps M (S t) g = sweeps M t (given_h M (given_v M g)).
  Proof. induction t as [| t IH]; [reflexivity |]. unfold sweeps in *. simpl in *. now rewrite IH. Qed.

  Lemma starts_within_reach t x g v v' : (forall j, 0 <= x j) -> smooth 2 (hidden M) 0 x g ->
    In v (visibles M) -> In v' (visibles M) ->
      given_v M (sweeps M t g) v - given_v M (sweeps M t g) v' <= reach A t x.
  Proof.
    pose proof (influences_nonnegative M) as nonneg. pose proof (transpose_nonnegative _ nonneg).
    revert x g. induction t as [| t IH]; intros x g x_nonneg is_smooth member member'.
    - rewrite reach_0, <- (Rplus_0_l (sum _ _)). apply (smooth_spread (values M)); auto using times_nonneg.
      now apply given_v_smooth.
    - rewrite sweeps_inside, reach_S. unfold round_trip.
      auto using times_nonneg, given_h_smooth, given_v_smooth.
  Qed.

  Lemma distance_le_paths t : distance (gibbs M) (S t) <= total (paths A t).
  Proof.
    pose proof (has_values M family). apply distance_le, gibbs_starts_within; auto using gibbs_is_chain.
    intros. rewrite total_paths. apply starts_within_reach; auto using bounded_is_smooth, Rle_0_1.
  Qed.
End Model.

Theorem s2_distance M t :
  is_rbm M \/ is_softmax_rbm M \/ is_dbm M -> (1 <= t)%nat -> distance (gibbs M) t <= influence M t.
Proof.
  intros family%family_pairwise later. replace t with (S (t - 1)) at 1 by lia. now apply distance_le_paths.
Qed.

Theorem s2_norm M t : (1 <= t)%nat ->
  influence M t <= sqrt (INR (visible M) * INR (hidden M)) * norm2 (influences M) ^ (2 * t - 1).
Proof.
  intros later. replace (2 * t - 1)%nat with (2 * (t - 1) + 1)%nat by lia.
  apply (paths_in_norm (influences M)).
Qed.

Theorem s2_eigenvalue M :
  is_rbm M \/ is_softmax_rbm M \/ is_dbm M -> lambda2 (gibbs M) <= norm2 (influences M) ^ 2.
Proof.
  intros family%family_pairwise. set (A := influences M).
  apply lambda2_le_decay with (c := sqrt (INR (rows A) * INR (cols A)) * norm2 A).
  - apply gibbs_is_chain, family.
  - apply pow2_ge_0.
  - intros t. apply (Rle_trans _ _ _ (distance_le_paths M family t)), (Rle_trans _ _ _ (paths_in_norm A t)).
    rewrite pow_add, pow_mult. right. ring.
Qed.
