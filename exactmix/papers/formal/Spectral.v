(** The spectral norm of a matrix, and the second eigenvalue of a chain. *)
From Formal Require Export Chains Affinity.

(** * The spectral norm *)

Definition squares (n : nat) (x : nat -> R) := sum (range n) (fun i => x i ^ 2).
Definition times (A : matrix) (x : nat -> R) (i : nat) := sum (range (cols A)) (fun j => A i j * x j).

Lemma squares_nonneg n x : 0 <= squares n x.
Proof. apply sum_nonneg; intros. apply pow2_ge_0. Qed.

Lemma normF_of_column n x : normF (Matrix n 1 x) = sqrt (squares n (fun i => x i O)).
Proof. unfold normF. f_equal. apply sum_ext; intros. apply Rplus_0_r. Qed.

Lemma times_adjoint (A : matrix) x y :
  sum (range (rows A)) (fun i => y i * times A x i)
  = sum (range (cols A)) (fun j => times (transpose A) y j * x j).
Proof.
  unfold times. erewrite sum_ext by (intros; symmetry; apply sum_scale_l).
  rewrite sum_swap. apply sum_ext; intros. rewrite <- sum_scale_r. apply sum_ext; intros. simpl. ring.
Qed.

Section Norm.
  Variable A : matrix.
  Let frobenius := sum (range (rows A)) (fun i => squares (cols A) (A i)).

  Lemma below_frobenius x : squares (rows A) (times A x) <= frobenius * squares (cols A) x.
  Proof. unfold frobenius. rewrite <- sum_scale_r. apply sum_le; intros. apply cauchy_schwarz. Qed.

  Lemma norm2_on_the_ball x : squares (cols A) x <= 1 -> sqrt (squares (rows A) (times A x)) <= norm2 A.
  Proof.
    intros short. apply sup_ge with (c := sqrt frobenius).
    - intros r (y & short' & ->). unfold column, product in *; cbn [rows cols entry].
      rewrite normF_of_column in *.
      rewrite <- sqrt_1 in short'. apply sqrt_le_0 in short'; [| apply squares_nonneg | lra].
      apply sqrt_le_1_alt, (Rle_trans _ _ _ (below_frobenius y)). rewrite <- (Rmult_1_r frobenius) at 2.
      apply Rmult_le_compat_l; [apply sum_nonneg; intros; apply squares_nonneg | exact short'].
    - exists x. unfold column, product; cbn [rows cols entry]. rewrite !normF_of_column, <- sqrt_1.
      split; [now apply sqrt_le_1_alt | reflexivity].
  Qed.

  Lemma norm2_nonneg : 0 <= norm2 A.
  Proof.
    eapply Rle_trans; [apply sqrt_pos | apply (norm2_on_the_ball (fun _ => 0))].
    unfold squares. rewrite sum_range_const. lra.
  Qed.

  (** Scale x to length 1. *)
  Lemma norm2_bounds x : squares (rows A) (times A x) <= norm2 A ^ 2 * squares (cols A) x.
  Proof.
    destruct (squares_nonneg (cols A) x) as [positive | zero];
      [| pose proof (below_frobenius x) as bound; rewrite <- zero in *; lra].
    set (size := sqrt (squares (cols A) x)). assert (0 < size) by now apply sqrt_lt_R0.
    assert (forall n y z, (forall i, y i = z i / size) ->
      squares n y = squares n z / squares (cols A) x) as scaled.
    { intros n y z same. unfold squares at 2. rewrite <- sum_div. apply sum_ext; intros.
      rewrite same, <- (pow2_sqrt (squares (cols A) x)) by lra. fold size. field. lra. }
    apply div_le_iff; [assumption |]. rewrite <- (scaled _ (times A (fun j => x j / size))).
    - rewrite <- (pow2_sqrt _ (squares_nonneg _ _)). apply pow_incr. split; [apply sqrt_pos |].
      apply norm2_on_the_ball. rewrite (scaled _ _ x) by reflexivity. apply div_le_iff; lra.
    - intros i. unfold times. rewrite <- sum_div. apply sum_ext; intros. symmetry. apply Rmult_assoc.
  Qed.

  (** With x = A'y, |x|^2 is the product of y and Ax. *)
  Lemma norm2_bounds_transpose y :
    squares (cols A) (times (transpose A) y) <= norm2 A ^ 2 * squares (rows A) y.
  Proof.
    set (x := times (transpose A) y). pose proof (squares_nonneg (rows A) y).
    pose proof (pow2_ge_0 (norm2 A)).
    assert (squares (cols A) x ^ 2 <= squares (rows A) y * squares (rows A) (times A x)) as dual.
    { eapply Rle_trans; [| apply cauchy_schwarz]. rewrite times_adjoint. right. f_equal.
      apply sum_ext; intros. fold x. ring. }
    pose proof (Rmult_le_compat_l _ _ _ (squares_nonneg (rows A) y) (norm2_bounds x)).
    destruct (squares_nonneg (cols A) x) as [positive | <-]; [| now apply Rmult_le_pos].
    apply (Rmult_le_reg_r _ _ _ positive). lra.
  Qed.
End Norm.

(** * No eigenvalue decays more slowly than the distance *)

Lemma slower_decay r s c : 0 <= s -> (forall t, r ^ S t <= c * s ^ t) -> r <= s.
Proof.
  intros [positive | <-] below; [| specialize (below 1%nat); simpl in below; nra].
  apply Rnot_lt_le; intros faster.
  assert (1 < r / s) by (apply Rnot_le_lt; intros ?%div_le_iff; lra).
  destruct (Pow_x_infinity (r / s)) with (b := c / r + 1) as [t large]; [rewrite Rabs_pos_eq; lra |].
  specialize (large t (le_n t)). rewrite Rabs_pos_eq in large by (apply pow_le; lra).
  enough ((r / s) ^ t <= c / r) by lra.
  apply le_div_iff, (Rmult_le_reg_r (s ^ t)); [lra | now apply pow_lt |].
  apply (Rle_trans _ _ _ (Req_le _ _ (Rmult_assoc _ _ _))).
  rewrite (Rmult_comm r), <- Rmult_assoc, <- Rpow_mult_distr.
  replace (r / s * s) with r by (field; lra). rewrite Rmult_comm. apply below.
Qed.

Section Eigenvalues.
  Context {T : Type} (C : chain T).
  Hypothesis valid : is_chain C.
  Notation X := (states C).
  Notation E := (expected X (step C)).

  Lemma centred_decay f :
    mean X (pi C) f = 0 -> exists c, forall t x, In x X -> E t f x ^ 2 <= c * distance C t ^ 2.
  Proof.
    intros centred. set (spread := largest X (fun x => largest X (fun y => f x - f y))). exists (spread ^ 2).
    intros t x member. pose proof (law_is_law C valid t x member) as now.
    pose proof (pi_is_law C valid) as limit.
    pose proof (largest_ge2 X X (fun x y => f x - f y)) as within.
    pose proof (means_le_spread X _ _ f spread now limit within) as above.
    pose proof (means_le_spread X _ _ f spread limit now within) as below. rewrite TV_sym in below.
    pose proof (Rmult_le_compat_r spread _ _ (largest_nonneg _ _) (distance_ge C t x member)).
    rewrite <- Rpow_mult_distr. apply pow_maj_Rabs, Rabs_le. unfold expected. fold (law C). lra.
  Qed.

  Lemma eigenfunction_powers a b f g :
    (forall x, In x X ->
      mean X (step C x) f = a * f x - b * g x /\ mean X (step C x) g = b * f x + a * g x) ->
    forall t, exists p q, p ^ 2 + q ^ 2 = (a ^ 2 + b ^ 2) ^ t
      /\ forall x, In x X -> E t f x = p * f x - q * g x /\ E t g x = q * f x + p * g x.
  Proof.
    intros eigen. induction t as [| t (p & q & modulus & IH)].
    - exists 1, 0. split; [ring |]. intros. rewrite !expected_0 by auto using states_NoDup. lra.
    - exists (p * a - q * b), (p * b + q * a). split; [rewrite <- (tech_pow_Rmult _ t), <- modulus; ring |].
      intros x member. rewrite !expected_S.
      rewrite (mean_ext _ _ _ _ (fun y inside => proj1 (IH y inside))),
        (mean_ext _ _ _ _ (fun y inside => proj2 (IH y inside))).
      rewrite mean_minus, mean_plus, !mean_scale. destruct (eigen x member) as [-> ->]. split; ring.
  Qed.

  (** An eigenfunction shrinks by exactly |lambda|^t in t steps, and at least as fast as the distance. *)
  Theorem lambda2_le_decay c rho :
    0 <= rho -> (forall t, distance C (S t) <= c * rho ^ t) -> lambda2 C <= rho.
  Proof.
    intros nonneg decay. apply sup_le; [now right |].
    intros r (a & b & (f & g & (x & member & nonzero) & f_centred & g_centred & eigen) & ->).
    rewrite <- (sqrt_pow2 rho nonneg). apply sqrt_le_1_alt.
    destruct (centred_decay f f_centred) as (c_f & f_decays), (centred_decay g g_centred) as (c_g & g_decays).
    assert (0 < f x ^ 2 + g x ^ 2) as size by (destruct nonzero; nra).
    apply slower_decay with (c := Rabs (c_f + c_g) * c ^ 2 / (f x ^ 2 + g x ^ 2)); [apply pow2_ge_0 |].
    intros t.
    replace (_ * (rho ^ 2) ^ t) with (Rabs (c_f + c_g) * (c * rho ^ t) ^ 2 / (f x ^ 2 + g x ^ 2))
      by (rewrite <- (pow_mult rho), Nat.mul_comm, pow_mult; field; lra).
    apply le_div_iff; [assumption |]. apply Rle_trans with (Rabs (c_f + c_g) * distance C (S t) ^ 2).
    - destruct (eigenfunction_powers a b f g eigen (S t)) as (p & q & <- & powers).
      specialize (f_decays (S t) x member). specialize (g_decays (S t) x member).
      destruct (powers x member) as [f_power g_power]. rewrite f_power in f_decays.
      rewrite g_power in g_decays.
      pose proof (Rmult_le_compat_r _ _ _ (pow2_ge_0 (distance C (S t))) (Rle_abs (c_f + c_g))). lra.
    - apply Rmult_le_compat_l, pow_incr; [apply Rabs_pos |]. split; [apply largest_nonneg | apply decay].
  Qed.
End Eigenvalues.
