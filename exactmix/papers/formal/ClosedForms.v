(** Finite formulas for the quantities that are defined as a supremum or an infimum.
    Their hypotheses can be checked by computing, so they give exact values on small models. *)
From Formal Require Export Units Spectral.

(** * First times *)

Lemma first_time_checked (P : nat -> Prop) t r :
  IZR (Z.of_nat t) = r -> P t /\ (forall s, In s (range t) -> ~ P s) -> first_time P = r.
Proof.
  intros <- (holds & earlier). rewrite <- INR_IZR_INZ. apply first_time_is; [assumption |].
  intros s ?. apply Nat.nlt_ge. intros ?%in_range. now apply (earlier s).
Qed.

(** * Conductance: every set of states is one of a finite list *)

Fixpoint subsets {X} (l : list X) : list (list X) :=
  match l with [] => [[]] | x :: rest => map (cons x) (subsets rest) ++ subsets rest end.

Lemma filter_in_subsets {X} (test : X -> bool) l : In (filter test l) (subsets l).
Proof. induction l as [| x l IH]; simpl; [auto |]. destruct (test x); auto using in_or_app, in_map. Qed.

Lemma listed_set {T} (C : chain T) (A : T -> Prop) : exists members, In members (subsets (states C))
  /\ mass C A = mass C (fun x => In x members) /\ flow C A = flow C (fun x => In x members).
Proof.
  set (members := filter (fun x => if decide (A x) then true else false) (states C)).
  assert (same : forall x, In x (states C) -> indicator (A x) = indicator (In x members)).
  { intros x member. apply indicator_iff. unfold members. rewrite filter_In. now destruct (decide (A x)). }
  exists members. repeat split; [apply filter_in_subsets | now apply mean_ext |].
  apply mean_ext; intros x in_x. rewrite same by assumption. f_equal.
  apply mean_ext; intros y in_y. now rewrite !indicator_not, same.
Qed.

(** * Transport in Hamming distance, between laws of independent units *)

Section Marginals.
  Variables K n : nat.
  Notation L := (layers K n).
  Definition marginal (p : layer -> R) (i k : nat) := mean L p (fun v => indicator (value v i = k)).
  Definition is_product (p : layer -> R) := forall v, In v L -> p v = independent (marginal p) v.
  Definition unit_distances (p q : layer -> R) := sum (range n) (fun i => TV (range K) (marginal p i) (marginal q i)).

  Hypothesis some_value : (1 <= K)%nat.

  Lemma mean_of_unit p i f : mean (range K) (marginal p i) f = mean L p (fun v => f (value v i)).
  Proof.
    unfold marginal. rewrite mean_mixture. apply mean_ext; intros v (_ & bounded)%in_layers.
    apply sum_pick; [apply range_NoDup | apply in_range]. unfold value.
    destruct (nth_in_or_default i v O) as [member | ->]; [now apply (proj1 (Forall_forall _ _) bounded) | lia].
  Qed.

  Lemma marginal_laws p : is_law L p -> unit_laws K (marginal p).
  Proof.
    intros law i. split.
    - intros k _. apply mean_at_least; [assumption | intros; apply indicator_range].
    - rewrite <- (mean_const L p 1 law), <- (mean_of_unit p i (fun _ => 1)). apply sum_ext; intros; ring.
  Qed.

  Lemma cost_of_hamming J :
    cost L hamming J = sum (range n) (fun i => cost L (fun v v' => indicator (value v i <> value v' i)) J).
  Proof.
    unfold cost. rewrite (sum_swap (range n)). apply sum_ext; intros v (size & _)%in_layers.
    rewrite (sum_swap (range n)). apply sum_ext; intros. unfold hamming. now rewrite size, sum_scale_l.
  Qed.

  Lemma unit_distances_le p q J : is_law L p -> is_law L q -> is_coupling L p q J ->
    unit_distances p q <= cost L hamming J.
  Proof.
    intros p_law q_law coupling. rewrite cost_of_hamming. apply sum_le; intros i _.
    apply TV_le_means; try now apply marginal_laws. intros f unit.
    rewrite !mean_of_unit, <- (cost_of_difference _ _ _ _ _ _ coupling). apply (cost_le _ _ _ _ _ _ coupling).
    intros v v' _ _. pose proof (unit (value v i)). pose proof (unit (value v' i)). rewrite indicator_not.
    destruct (indicator_cases (value v i = value v' i)) as [(-> & ->) | (_ & ->)]; lra.
  Qed.

  Lemma hamming_transport p q : is_law L p -> is_law L q -> is_product p -> is_product q ->
    transport L hamming p q = unit_distances p q.
  Proof.
    intros p_law q_law p_product q_product.
    apply inf_attained; [| intros r (J & coupling & ->); now apply unit_distances_le].
    destruct (layer_coupling K n _ _ (marginal_laws p p_law) (marginal_laws q q_law))
      as (J & (nonneg & first & second) & costs).
    exists J. repeat split; [assumption | intros; rewrite p_product | intros; rewrite q_product |]; auto.
    transitivity (cost L (weighted n (fun _ => 1)) J).
    - rewrite costs. apply sum_ext; intros; ring.
    - do 2 (apply sum_ext; intros). now rewrite (weighted_const K), Rmult_1_l.
  Qed.

  Lemma hamming_constant (others : list layer) given r : (forall x, is_law L (given x)) ->
    (forall x, In x others -> is_product (given x))
    /\ largest others (fun x => largest others (fun y => unit_distances (given x) (given y) / hamming x y)) = r ->
    largest others (fun x => largest others (fun y => transport L hamming (given x) (given y) / hamming x y)) = r.
  Proof. intros laws (products & <-). do 2 (apply largest_ext; intros). rewrite hamming_transport; auto. Qed.
End Marginals.

(** * The second eigenvalue of a chain whose matrix has rank 2 *)

Section RankTwo.
  Context {T : Type} (C : chain T).
  Notation X := (states C).
  Notation next f x := (mean X (step C x) f).
  Definition trace_less_1 := sum X (fun x => step C x x - pi C x).
  Notation l := trace_less_1.
  Definition has_rank_two := forall x, In x X -> forall y, In y X ->
    next (fun z => step C z y) x = pi C y + l * (step C x y - pi C y).

  Hypotheses (valid : is_chain C) (rank_two : has_rank_two).

  Lemma second_step f x : mean X (pi C) f = 0 -> In x X -> next (fun z => next f z) x = l * next f x.
  Proof.
    intros centred member. rewrite <- mean_mixture.
    transitivity (l * next f x + (1 - l) * mean X (pi C) f); [| rewrite centred; ring].
    unfold mean at 1 3 4. rewrite <- !sum_scale_l, <- sum_plus. apply sum_ext; intros y in_y.
    rewrite rank_two by assumption. ring.
  Qed.

  Lemma eigenvalues_of_rank_two a b : is_eigenvalue C a b -> a ^ 2 + b ^ 2 <= l ^ 2.
  Proof.
    intros (f & g & (x & member & nonzero) & f_centred & g_centred & eigen).
    pose proof (second_step f x f_centred member) as real.
    pose proof (second_step g x g_centred member) as imaginary.
    rewrite (mean_ext _ _ _ _ (fun z in_z => proj1 (eigen z in_z))), mean_minus, !mean_scale in real.
    rewrite (mean_ext _ _ _ _ (fun z in_z => proj2 (eigen z in_z))), mean_plus, !mean_scale in imaginary.
    (* Compare the squared moduli of the two sides of (a + ib) (F + iG) = l (F + iG). *)
    assert (moduli : (a ^ 2 + b ^ 2) * (next f x ^ 2 + next g x ^ 2) = (l * next f x) ^ 2 + (l * next g x) ^ 2).
    { rewrite <- real, <- imaginary. change (fun z => f z) with f. change (fun z => g z) with g. ring. }
    destruct (eigen x member) as (F & G). rewrite F, G in moduli.
    assert (size : 0 < f x ^ 2 + g x ^ 2) by (clear - nonzero; destruct nonzero; nra).
    assert (roots : (a ^ 2 + b ^ 2) * (a ^ 2 + b ^ 2 - l ^ 2) = 0)
      by (apply Rmult_eq_reg_r with (f x ^ 2 + g x ^ 2); lra).
    pose proof (pow2_ge_0 l). apply Rmult_integral in roots. lra.
  Qed.

  Lemma trace_is_eigenvalue y : In y X -> step C y y <> pi C y -> is_eigenvalue C l 0.
  Proof.
    intros in_y different. exists (fun x => step C x y - pi C y), (fun _ => 0). repeat split.
    - exists y. split; [assumption | lra].
    - destruct valid as (_ & _ & pi_law & stationary). rewrite mean_minus, mean_const, stationary by assumption. ring.
    - apply mean_const, valid.
    - rewrite mean_minus, mean_const, rank_two by auto using step_is_law. ring.
    - rewrite mean_const by auto using step_is_law. ring.
  Qed.
End RankTwo.

Lemma lambda2_of_rank_two {T} (C : chain T) r :
  is_chain C /\ has_rank_two C /\ trace_less_1 C <> 0 /\ Rabs (trace_less_1 C) = r -> lambda2 C = r.
Proof.
  intros (valid & rank_two & nonzero & <-). rewrite <- sqrt_Rsqr_abs.
  assert (above : forall r, (exists a b, is_eigenvalue C a b /\ r = sqrt (a ^ 2 + b ^ 2)) ->
    r <= sqrt (trace_less_1 C)²).
  { intros r (a & b & eigen & ->). apply sqrt_le_1_alt. rewrite Rsqr_pow2. now apply eigenvalues_of_rank_two. }
  apply Rle_antisym; [apply sup_le; auto using sqrt_pos | apply sup_ge with (1 := above)].
  exists (trace_less_1 C), 0. split; [| f_equal; unfold Rsqr; ring].
  destruct (decide (exists y, In y (states C) /\ step C y y <> pi C y)) as [(y & ? & ?) | none].
  - now apply trace_is_eigenvalue with y.
  - elim nonzero. apply sum_zero. intros y member.
    destruct (Req_dec (step C y y) (pi C y)); [lra | elim none; eauto].
Qed.

(** * The spectral norm of a matrix with two columns *)

(** s^2 is the larger eigenvalue of the Gram matrix. *)
Lemma norm2_of_two_columns (A : matrix) s : cols A = 2%nat ->
  let gram j k := sum (range (rows A)) (fun i => A i j * A i k) in
  0 <= s /\ gram 0%nat 0%nat < s * s
  /\ (s * s - gram 0%nat 0%nat) * (s * s - gram 1%nat 1%nat) = gram 0%nat 1%nat * gram 0%nat 1%nat ->
  norm2 A = s.
Proof.
  intros two gram. set (p := s * s - gram 0%nat 0%nat). set (q := gram 0%nat 1%nat).
  intros (s_nonneg & larger & singular). assert (p_pos : 0 < p) by (unfold p; lra).
  assert (stretch : forall x, squares (rows A) (times A x)
    = s * s * squares (cols A) x - (p * x 0%nat - q * x 1%nat) ^ 2 / p).
  { intros x. unfold squares, times. rewrite two.
    transitivity (gram 0%nat 0%nat * x 0%nat ^ 2 + q * (2 * x 0%nat * x 1%nat) + gram 1%nat 1%nat * x 1%nat ^ 2).
    - unfold q, gram. rewrite <- !sum_scale_r, <- !sum_plus. apply sum_ext; intros. simpl. ring.
    - replace (gram 1%nat 1%nat) with (s * s - q * q / p) by (rewrite <- singular; field; lra).
      unfold p in *. simpl. field. lra. }
  apply Rle_antisym.
  - apply sup_le; [now right |]. intros r (x & short & ->). unfold column, product in *; cbn [rows cols entry].
    rewrite normF_of_column in *. rewrite <- sqrt_1 in short. apply sqrt_le_0 in short; [| apply squares_nonneg | lra].
    rewrite <- (sqrt_square s s_nonneg). apply sqrt_le_1_alt. change (squares (rows A) (times A x) <= s * s).
    rewrite stretch. pose proof (div_nonneg _ p (pow2_ge_0 (p * x 0%nat - q * x 1%nat)) (Rlt_le _ _ p_pos)).
    pose proof (Rmult_le_compat_l (s * s) (squares (cols A) x) 1 (Rle_0_sqr s) short). lra.
  - set (x j := match j with O => q | _ => p end). pose proof (norm2_bounds A x) as bound. rewrite stretch in bound.
    replace ((p * x 0%nat - q * x 1%nat) ^ 2) with 0 in bound by (simpl; ring).
    apply le_of_squares; [apply norm2_nonneg |]. apply Rmult_le_reg_r with (squares (cols A) x); [| lra].
    unfold squares. rewrite two. simpl. clear - p_pos. nra.
Qed.
