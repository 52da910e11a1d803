(** Variances under independent spins: Efron and Stein's inequality, and the variance of a weighted sum of
    the other layer's conditional means. *)
From Formal Require Export Spins Spectral Sech.

Definition variance {X} (l : list X) (p f : X -> R) := mean l p (fun x => f x ^ 2) - mean l p f ^ 2.

Lemma mean_of_sum {X Y} (l : list X) (k : list Y) p (f : Y -> X -> R) :
  mean l p (fun x => sum k (fun y => f y x)) = sum k (fun y => mean l p (f y)).
Proof. unfold mean. rewrite sum_swap. apply sum_ext; intros. symmetry. apply sum_scale_l. Qed.

Lemma weighted_cauchy_schwarz {X} (l : list X) p f g : (forall x, In x l -> 0 <= p x) ->
  mean l p (fun x => f x * g x) ^ 2 <= mean l p (fun x => f x ^ 2) * mean l p (fun x => g x ^ 2).
Proof.
  intros nonneg. pose proof (cauchy_schwarz l (fun x => sqrt (p x) * f x) (fun x => sqrt (p x) * g x)) as plain.
  assert (roots : forall u, mean l p u = sum l (fun x => sqrt (p x) ^ 2 * u x))
    by (intros; apply sum_ext; intros; now rewrite pow2_sqrt by auto).
  rewrite !roots.
  eapply Rle_trans; [| eapply Rle_trans; [exact plain |]]; right; f_equal; apply sum_ext; intros; ring.
Qed.

Lemma variance_centred {X} (l : list X) p f :
  is_law l p -> mean l p (fun x => (f x - mean l p f) ^ 2) = variance l p f.
Proof.
  intros law. unfold variance. set (c := mean l p f).
  rewrite (mean_ext _ _ _ (fun x => f x ^ 2 - 2 * c * f x + c ^ 2)) by (intros; ring).
  rewrite mean_plus, mean_minus, mean_scale, mean_const by assumption. fold c. ring.
Qed.

Lemma mean_square_nonneg {X} (l : list X) p f : is_law l p -> 0 <= mean l p (fun x => f x ^ 2).
Proof. intros law. apply mean_at_least; auto using pow2_ge_0. Qed.

Lemma variance_nonneg {X} (l : list X) p f : is_law l p -> 0 <= variance l p f.
Proof. intros law. rewrite <- variance_centred by assumption. now apply mean_square_nonneg. Qed.

(** * Independent spins *)

(** Half the rise of f in spin i. It does not depend on that spin. *)
Definition slope (i : nat) (f : layer -> R) (v : layer) := (f (put v i 1) - f (put v i 0)) / 2.

Lemma slope_put i f v k : slope i f (put v i k) = slope i f v.
Proof. unfold slope. now rewrite !put_twice. Qed.

Theorem efron_stein n m f : are_means m -> variance (layers 2 n) (with_means m) f
  <= sum (range n) (fun i => (1 - m i ^ 2) * spin_mean n m (fun v => slope i f v ^ 2)).
Proof.
  revert m f. induction n as [| n IH]; intros m f means; [unfold variance, mean, with_means; simpl; lra |].
  pose proof (later_means m means) as later. set (m' := fun i => m (S i)) in *.
  assert (split : forall g, spin_mean (S n) m g = (1 - m O) / 2 * spin_mean n m' (fun u => g (O :: u))
    + (1 + m O) / 2 * spin_mean n m' (fun u => g (1%nat :: u)))
    by (intros; now rewrite spin_mean_S, mean_plus, !mean_scale).
  set (low (u : layer) := f (O :: u)). set (high (u : layer) := f (1%nat :: u)).
  set (bound g := sum (range n) (fun i => (1 - m' i ^ 2) * spin_mean n m' (fun v => slope i g v ^ 2))).
  set (rise u := / 2 * (high u - low u)).
  (* Given the first spin, use the hypothesis. The variance that it causes itself is bounded by Jensen. *)
  apply Rle_trans with ((1 - m O ^ 2) * spin_mean n m' (fun u => rise u ^ 2)
    + ((1 - m O) / 2 * bound low + (1 + m O) / 2 * bound high)).
  - pose proof (means O).
    assert (0 <= (1 - m O) / 2 /\ 0 <= (1 + m O) / 2 /\ 0 <= 1 - m O ^ 2) as (p & q & pq) by nra.
    pose proof (Rmult_le_compat_l _ _ _ p (IH m' low later)).
    pose proof (Rmult_le_compat_l _ _ _ q (IH m' high later)).
    pose proof (Rmult_le_pos _ _ pq (variance_nonneg _ _ rise (with_means_is_law n m' later))) as jensen.
    assert (average : spin_mean n m' rise = / 2 * (spin_mean n m' high - spin_mean n m' low))
      by (unfold rise; now rewrite mean_scale, mean_minus).
    unfold variance, bound in *. rewrite average in jensen. rewrite !split. unfold low, high in *. lra.
  - right. rewrite sum_range_first. f_equal.
    + rewrite spin_mean_S. f_equal. apply mean_ext; intros. unfold rise, slope, low, high. simpl. field.
    + unfold bound. rewrite <- !sum_scale_l, <- sum_plus. apply sum_ext; intros i _. rewrite split.
      unfold slope, low, high, m'. cbn [put]. ring.
Qed.

(** Summation by parts in spin i. *)
Lemma by_parts n m i f g : In i (range n) ->
  spin_mean n m (fun v => (spin v i - m i) * slope i f v * g v)
  = spin_mean n m (fun v => (1 - m i ^ 2) * (slope i f v * slope i g v)).
Proof.
  intros inside. rewrite (average_one_spin n m i) by assumption. apply mean_ext; intros v member.
  unfold spin. rewrite !slope_put, !(bit_put 2 n) by assumption. unfold slope. simpl. field.
Qed.

(** If the rise of f in spin i is the sum of the two values of Z i, the variance is at most the mean of |Z|^2. *)
Lemma variance_by_endpoints n m f (Z : layer -> nat -> R) : are_means m ->
  (forall v i, In v (layers 2 n) -> In i (range n) ->
  f (put v i 1) - f (put v i 0) = Z (put v i 1) i + Z (put v i 0) i) ->
  variance (layers 2 n) (with_means m) f <= spin_mean n m (fun v => squares n (Z v)).
Proof.
  intros means rises. apply (Rle_trans _ _ _ (efron_stein n m f means)). unfold squares. rewrite mean_of_sum.
  apply sum_le; intros i inside.
  rewrite <- mean_scale, (average_one_spin n m i (fun v => Z v i ^ 2)) by assumption.
  apply mean_le; [now apply with_means_is_law |]. intros v member. unfold slope. rewrite rises by assumption.
  pose proof (pow2_ge_0 ((1 + m i) * Z (put v i 1) i - (1 - m i) * Z (put v i 0) i)). lra.
Qed.

(** * Norms of matrices *)

Definition stretches (A : matrix) (s : R) := forall x, squares (rows A) (times A x) <= s ^ 2 * squares (cols A) x.

Lemma column_length (A : matrix) s j :
  stretches A s -> In j (range (cols A)) -> squares (rows A) (fun i => A i j) <= s ^ 2.
Proof.
  intros bounded inside. specialize (bounded (fun l => indicator (j = l))).
  replace (squares (cols A) _) with 1 in bounded.
  - rewrite Rmult_1_r in bounded. apply Rle_trans with (2 := bounded), Req_le, sum_ext; intros i _. f_equal.
    rewrite <- (sum_pick _ j (A i) (range_NoDup _) inside). apply sum_ext; intros. ring.
  - rewrite <- (sum_pick _ j (fun _ => 1) (range_NoDup _) inside). apply sum_ext; intros l _.
    destruct (indicator_cases (j = l)) as [(_ & ->) | (_ & ->)]; ring.
Qed.

Lemma schur_test (E : matrix) c : 0 <= c ->
  (forall i, In i (range (rows E)) -> sum (range (cols E)) (fun j => Rabs (E i j)) <= c) ->
  (forall j, In j (range (cols E)) -> sum (range (rows E)) (fun i => Rabs (E i j)) <= c) -> stretches E c.
Proof.
  intros nonneg by_row by_column x.
  apply Rle_trans with
    (c * sum (range (rows E)) (fun i => sum (range (cols E)) (fun j => Rabs (E i j) * x j ^ 2))).
  - rewrite <- sum_scale_l. apply sum_le; intros i inside%by_row.
    apply Rle_trans with (mean (range (cols E)) (fun j => Rabs (E i j)) (fun j => 1 * Rabs (x j)) ^ 2).
    { apply pow_maj_Rabs, (Rle_trans _ _ _ (sum_abs _ _)), sum_le; intros. rewrite Rabs_mult. lra. }
    eapply Rle_trans; [apply (weighted_cauchy_schwarz _ _ (fun _ => 1)); intros; apply Rabs_pos |].
    rewrite (mean_ext _ _ (fun j => Rabs (x j) ^ 2) _ (fun j _ => pow2_abs (x j))).
    apply Rmult_le_compat_r; [apply sum_nonneg; auto using Rmult_le_pos, Rabs_pos, pow2_ge_0 |].
    unfold mean. rewrite sum_scale_r. lra.
  - replace (c ^ 2 * _) with (c * (c * squares (cols E) x)) by ring. apply Rmult_le_compat_l; [assumption |].
    unfold squares. rewrite sum_swap, <- sum_scale_l. apply sum_le; intros j inside. rewrite sum_scale_r.
    auto using Rmult_le_compat_r, pow2_ge_0.
Qed.

Lemma triangle_inequality n x y a b size : 0 <= a -> 0 <= b -> 0 <= size ->
  squares n x <= a ^ 2 * size -> squares n y <= b ^ 2 * size ->
  squares n (fun i => x i + y i) <= (a + b) ^ 2 * size.
Proof.
  intros ? ? ? x_short y_short. assert (sum (range n) (fun i => x i * y i) <= a * b * size).
  { apply le_of_squares; [auto using Rmult_le_pos |]. apply (Rle_trans _ _ _ (cauchy_schwarz _ x y)).
    apply (Rle_trans _ _ _ (Rmult_le_compat _ _ _ _ (squares_nonneg n x) (squares_nonneg n y) x_short y_short)).
    lra. }
  unfold squares in *. rewrite (sum_ext _ _ (fun i => x i ^ 2 + 2 * (x i * y i) + y i ^ 2)) by (intros; ring).
  rewrite !sum_plus, sum_scale_l. lra.
Qed.

(** * A weighted sum of the conditional means tanh (theta j), where flipping spin i adds 2 A i j to theta j *)

Section ConditionalMeans.
  Variables (A : matrix) (s alpha : R) (theta : layer -> nat -> R) (b : nat -> R).
  Notation n := (rows A).
  Notation m := (cols A).
  Hypotheses (s_range : 0 <= s <= 1) (forward : stretches A s) (backward : stretches (transpose A) s).
  Hypotheses (alpha_nonneg : 0 <= alpha).
  Hypotheses (entries : forall i j, In i (range n) -> In j (range m) -> Rabs (A i j) <= alpha).
  Hypothesis flips :
    forall v i j, In v (layers 2 n) -> In i (range n) -> theta (put v i 1) j = theta (put v i 0) j + 2 * A i j.

  Let errors (v : layer) := Matrix n m (fun i j => trapezoid_error (theta (put v i 0) j + A i j) (A i j)).

  Lemma error_entry v i j : In i (range n) -> In j (range m) -> Rabs (errors v i j) <= 2 / 3 * alpha * A i j ^ 2.
  Proof.
    intros row column. eapply Rle_trans; [apply trapezoid_error_small |].
    - apply Rle_trans with s, s_range. apply le_of_squares; [apply s_range |]. rewrite pow2_abs.
      apply Rle_trans with (2 := column_length A s j forward column).
      apply (sum_ge_term _ (fun i => A i j ^ 2)); auto using pow2_ge_0.
    - rewrite <- (pow2_abs (A i j)).
      pose proof (Rmult_le_compat_r _ _ _ (pow2_ge_0 (Rabs (A i j))) (entries i j row column)). lra.
  Qed.

  Lemma errors_are_small v : stretches (errors v) (2 / 3 * alpha * s ^ 2).
  Proof.
    assert (factor : 0 <= 2 / 3 * alpha) by lra.
    apply schur_test; [auto using Rmult_le_pos, pow2_ge_0 | |]; intros k inside.
    - apply Rle_trans with (2 := Rmult_le_compat_l _ _ _ factor (column_length _ s k backward inside)).
      unfold squares. rewrite <- sum_scale_l. apply sum_le; intros. now apply error_entry.
    - apply Rle_trans with (2 := Rmult_le_compat_l _ _ _ factor (column_length _ s k forward inside)).
      unfold squares. rewrite <- sum_scale_l. apply sum_le; intros. now apply error_entry.
  Qed.

  Theorem variance_of_conditional_means means : are_means means ->
    variance (layers 2 n) (with_means means) (fun v => sum (range m) (fun j => tanh (theta v j) * b j))
    <= (s + 2 / 3 * alpha * s ^ 2) ^ 2
      * spin_mean n means (fun v => sum (range m) (fun j => (1 - tanh (theta v j) ^ 2) * b j ^ 2)).
  Proof.
    intros valid. set (y v j := sech (theta v j) * b j).
    eapply Rle_trans; [apply variance_by_endpoints with
      (Z := fun v i => times A (fun j => sech (theta v j) * y v j) i + times (errors v) (y v) i);
      [assumption |] |].
    - intros v i member inside. unfold times, errors, y. cbn [cols entry].
      rewrite !put_twice, <- sum_minus, <- !sum_plus. apply sum_ext; intros j _.
      pose proof (rise_of_tanh (theta (put v i 0) j + A i j) (A i j)) as rise.
      replace (_ + A i j + A i j) with (theta (put v i 1) j) in rise by (rewrite flips by assumption; ring).
      replace (_ + A i j - A i j) with (theta (put v i 0) j) in rise by ring.
      rewrite <- Rmult_minus_distr_r, rise. ring.
    - rewrite <- mean_scale. apply mean_le; [now apply with_means_is_law |]. intros v _.
      replace (sum (range m) _) with (squares m (y v))
        by (apply sum_ext; intros; rewrite <- sech_squared; unfold y; ring).
      apply triangle_inequality; [lra | nra | apply squares_nonneg | | apply (errors_are_small v)].
      apply (Rle_trans _ _ _ (forward _)), Rmult_le_compat_l, sum_le; [apply pow2_ge_0 |]. intros j _.
      rewrite Rpow_mult_distr, <- Rmult_1_l. apply Rmult_le_compat_r; [apply pow2_ge_0 |].
      pose proof (sech_range (theta v j)). nra.
  Qed.
End ConditionalMeans.
