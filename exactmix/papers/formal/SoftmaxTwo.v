(** The repair of the remark on K = 2: a softmax RBM with two values is an ordinary RBM, whose hidden
    biases take up the weights of the first value. *)
From Formal Require Export Spins.

Section TwoValues.
  Variables (n m : nat) (W : nat -> nat -> nat -> R) (a : nat -> nat -> R) (b : nat -> R).
  Notation M := (softmax_rbm 2 n m W a b).
  Definition ordinary := rbm n m (fun i j => W 1%nat i j - W O i j) (fun i => a 1%nat i - a O i)
    (fun j => b j + sum (range n) (fun i => W O i j * 1)).

  Lemma by_two_values v i (f : nat -> R) : In v (layers 2 n) -> In i (range n) ->
    f (value v i) = f O + bit v i * (f 1%nat - f O).
  Proof.
    intros member inside. pose proof (value_bounded _ _ _ _ member inside). unfold bit.
    destruct (value v i) as [| [|]]; simpl; (lia || ring).
  Qed.

  Lemma weights_proportional v h :
    In v (layers 2 n) -> weight M v h = exp (sum (range n) (a O)) * weight ordinary v h.
  Proof.
    intros member. unfold weight. rewrite <- exp_plus. f_equal. cbn [log_weight softmax_rbm ordinary rbm].
    assert (biases : sum (range n) (fun i => a (value v i) i)
      = sum (range n) (a O) + sum (range n) (fun i => (a 1%nat i - a O i) * bit v i)).
    { rewrite <- sum_plus. apply sum_ext; intros i inside.
      rewrite (by_two_values v i (fun k => a k i)) by assumption. ring. }
    rewrite biases, !Rplus_assoc, !(sum_swap (range n)), <- !(sum_plus (range m)). do 2 f_equal.
    apply sum_ext; intros j _. rewrite Rmult_plus_distr_r, Rplus_assoc, <- sum_scale_r, <- sum_plus. f_equal.
    apply sum_ext; intros i inside. rewrite (by_two_values v i (fun k => W k i j)) by assumption. ring.
  Qed.

  Theorem same_conditionals v h : In v (layers 2 n) ->
    h_given M v h = h_given ordinary v h /\ v_given M h v = v_given ordinary h v.
  Proof.
    intros member. pose proof (exp_pos (sum (range n) (a O))). unfold h_given, v_given.
    pose proof (visible_weight_pos ordinary v). pose proof (hidden_weight_pos ordinary (le_S _ _ (le_n 1)) h).
    rewrite (sum_ext _ _ _ (fun h' _ => weights_proportional v h' member)),
      (sum_ext (visibles M) _ _ (fun v' => weights_proportional v' h)), weights_proportional, !sum_scale_l
      by assumption.
    change (hiddens M) with (hiddens ordinary). change (visibles M) with (visibles ordinary).
    change (sum (hiddens ordinary) (weight ordinary v)) with
      (sum (hiddens ordinary) (fun h => weight ordinary v h)).
    split; field; lra.
  Qed.

  Lemma same_h_on v j : In v (layers 2 n) -> h_on M v j = h_on ordinary v j.
  Proof. intros member. apply sum_ext; intros h _. f_equal. now apply same_conditionals. Qed.

  Lemma same_v_on h i : v_on M h i = v_on ordinary h i.
  Proof. apply sum_ext; intros v member. f_equal. now apply same_conditionals. Qed.
End TwoValues.

(** The first eight conclusions say only that the shapes of the arrays fit. *)
Theorem remark_softmax_two_repaired M K n m w a b : M = softmax_rbm K n m w a b -> INR (values M) = 2 ->
  let W k := Matrix (visible M) (hidden M) (w (pred k)) in
  let bias k := column (visible M) (a (pred k)) in
  let D := each2 Rminus (W 2%nat) (W 1%nat) in
  let ones := column (visible M) (fun _ => 1) in
  let v := table (visible M) (layers 2 (visible M)) bit in
  let h := table (hidden M) (layers 2 (hidden M)) bit in
  let h_bias := each2 Rplus (column (hidden M) b) (product (transpose (W 1%nat)) ones) in
  let v_bias := each2 Rminus (bias 2%nat) (bias 1%nat) in
  cols (transpose (W 1%nat)) = rows ones
  /\ same_shape (column (hidden M) b) (product (transpose (W 1%nat)) ones)
  /\ same_shape (W 2%nat) (W 1%nat) /\ cols (transpose D) = rows v
  /\ rows h_bias = rows (product (transpose D) v)
  /\ same_shape (bias 2%nat) (bias 1%nat) /\ cols D = rows h /\ rows v_bias = rows (product D h)
  /\ every2 eq (table (hidden M) (visibles M) (h_on M)) (each sigmoid
  (add_column h_bias (product (transpose D) v)))
  /\ every2 eq (table (visible M) (hiddens M) (v_on M)) (each sigmoid (add_column v_bias (product D h))).
Proof.
  intros -> two. apply (INR_eq K 2) in two. subst K. cbv zeta. repeat split.
  - intros j s inside (v & member & entries)%table_column.
    rewrite entries, same_h_on by assumption. unfold ordinary. rewrite rbm_h_on by assumption.
    apply (f_equal sigmoid), Rplus_eq_compat_l, sum_ext; intros i _. now rewrite entries.
  - intros i s inside (h & member & entries)%table_column.
    rewrite entries, same_v_on. unfold ordinary. rewrite rbm_v_on by assumption.
    apply (f_equal sigmoid), Rplus_eq_compat_l, sum_ext; intros j _. now rewrite entries.
Qed.
