(** Layers of independent binary units, read as spins of -1 and 1. *)
From Formal Require Export Units.

Definition spin (v : layer) (i : nat) := 2 * bit v i - 1.

(** The law under which the spins are independent, and spin i has the mean [m i]. *)
Definition coin (m : R) (k : nat) := (1 + (2 * INR k - 1) * m) / 2.
Definition with_means (m : nat -> R) := independent (fun i => coin (m i)).
Definition are_means (m : nat -> R) := forall i, -1 <= m i <= 1.
Notation spin_mean n m := (mean (layers 2 n) (with_means m)).

Lemma with_means_is_law n m : are_means m -> is_law (layers 2 n) (with_means m).
Proof.
  intros means. apply independent_is_law. intros i. specialize (means i). unfold coin.
  split; [intros k [<- | [<- | []]] |]; simpl; lra.
Qed.

Lemma later_means m : are_means m -> are_means (fun i => m (S i)).
Proof. intros means i. apply means. Qed.

Lemma spin_mean_S n m f : spin_mean (S n) m f = spin_mean n (fun i => m (S i))
  (fun u => (1 - m O) / 2 * f (O :: u) + (1 + m O) / 2 * f (1%nat :: u)).
Proof.
  unfold mean. rewrite sum_layers, sum_swap. apply sum_ext; intros u _.
  unfold with_means. cbn [independent]. set (rest := independent _ u). unfold coin. simpl. field.
Qed.

(** * Setting one unit *)

Lemma put_twice v i k l : put (put v i k) i l = put v i l.
Proof. revert i. induction v as [| x v IH]; intros [| i]; simpl; now rewrite ?IH. Qed.

Lemma value_put K n v i k j : In v (layers K n) -> In i (range n) ->
  value (put v i k) j = if j =? i then k else value v j.
Proof.
  intros [<- _]%in_layers inside%in_range. revert i j inside. unfold value.
  induction v as [| x v IH]; intros [| i] [| j]; simpl; intros; try lia. apply IH. lia.
Qed.

Lemma bit_put K n v i k : In v (layers K n) -> In i (range n) -> bit (put v i k) i = INR k.
Proof. intros member inside. unfold bit. now rewrite (value_put K n), Nat.eqb_refl. Qed.

(** Averaging over unit i first changes no mean. *)
Lemma average_one_spin n m i f : In i (range n) -> spin_mean n m f
  = spin_mean n m (fun v => (1 - m i) / 2 * f (put v i 0) + (1 + m i) / 2 * f (put v i 1)).
Proof.
  rewrite in_range. revert m i f. induction n as [| n IH]; intros m [| i] f inside; try lia;
    rewrite !spin_mean_S; [| rewrite (IH _ i) by lia]; apply mean_ext; intros; simpl; field.
Qed.

Lemma chance_of_one n m i : are_means m -> In i (range n) ->
  spin_mean n m (fun v => indicator (value v i = 1%nat)) = (1 + m i) / 2.
Proof.
  intros means inside. rewrite (average_one_spin n m i) by assumption.
  etransitivity; [| apply (mean_const _ _ _ (with_means_is_law n m means))]. apply mean_ext; intros v member.
  rewrite !(value_put 2 n), Nat.eqb_refl, indicator_no, indicator_yes by easy. ring.
Qed.

(** * The conditionals of binary units *)

Lemma tanh_are_means x : are_means (fun i => tanh (x i)).
Proof.
  intros i. rewrite tanh_as_exp. pose proof (exp_pos (2 * x i)).
  split; [apply le_div_iff | apply div_le_iff]; lra.
Qed.

Lemma sigmoid_as_tanh x : sigmoid x = (1 + tanh (x / 2)) / 2.
Proof.
  unfold sigmoid. rewrite tanh_as_exp, exp_Ropp. replace (2 * (x / 2)) with x by field.
  pose proof (exp_pos x). field. lra.
Qed.

Lemma logit_of_sigmoid x : logit (sigmoid x) = x.
Proof.
  rewrite <- ln_exp. unfold logit, sigmoid. f_equal. rewrite exp_Ropp. pose proof (exp_pos x). field. lra.
Qed.

Lemma two_valued_softmax n x v : In v (layers 2 n) ->
  independent (fun i => softmax 2 (fun k => x i * INR k)) v = with_means (fun i => tanh (x i / 2)) v.
Proof.
  revert x v. induction n as [| n IH]; intros x v; [now intros [<- | []] |].
  intros (k & u & -> & binary & rest)%in_layers_S. unfold with_means. cbn [independent].
  f_equal; [| now apply (IH (fun i => x (S i)))].
  unfold softmax, coin. rewrite tanh_as_exp. replace (2 * (x O / 2)) with (x O) by field.
  pose proof (exp_pos (x O)).
  destruct binary as [<- | [<- | []]]; simpl; rewrite Rmult_0_r, Rmult_1_r, exp_0; field; lra.
Qed.

(** A log weight that is linear in the units makes them independent. *)
Lemma linear_log_weight n x c (u : layer -> R) f :
  (forall v, u v = exp (c + sum (range n) (fun i => x i * bit v i))) ->
  mean (layers 2 n) (fun v => u v / sum (layers 2 n) u) f = spin_mean n (fun i => tanh (x i / 2)) f.
Proof.
  intros linear. apply sum_ext; intros v member. rewrite <- (two_valued_softmax n) by assumption.
  f_equal. apply (normalised_product 2 (le_S _ _ (le_n 1)) n (fun i k => x i * INR k) c); assumption.
Qed.

Section RBM.
  Variables (n m : nat) (W : nat -> nat -> R) (a b : nat -> R).
  Notation M := (rbm n m W a b).
  Definition v_input (h : layer) (i : nat) := a i + sum (range m) (fun j => W i j * bit h j).
  Definition h_input (v : layer) (j : nat) := b j + sum (range n) (fun i => W i j * bit v i).

  Lemma rbm_v_given h f : mean (visibles M) (v_given M h) f = spin_mean n (fun i => tanh (v_input h i / 2)) f.
  Proof.
    apply (linear_log_weight n _ (sum (range m) (fun j => b j * bit h j)) (fun v => weight M v h)).
    intros v. unfold weight. f_equal. cbn [log_weight rbm].
    rewrite (Rplus_comm (sum (range n) _)), Rplus_assoc, <- sum_plus. f_equal. apply sum_ext; intros i _.
    unfold v_input. rewrite Rmult_plus_distr_r, <- sum_scale_r. f_equal. apply sum_ext; intros. ring.
  Qed.

  Lemma rbm_h_given v f : mean (hiddens M) (h_given M v) f = spin_mean m (fun j => tanh (h_input v j / 2)) f.
  Proof.
    apply (linear_log_weight m _ (sum (range n) (fun i => a i * bit v i)) (fun h => weight M v h)).
    intros h. unfold weight. f_equal. cbn [log_weight rbm].
    rewrite sum_swap, Rplus_assoc, <- sum_plus. f_equal. apply sum_ext; intros j _.
    unfold h_input. rewrite Rmult_plus_distr_r, <- sum_scale_r. f_equal. apply sum_ext; intros. ring.
  Qed.

  Lemma rbm_v_on h i : (i < n)%nat -> v_on M h i = sigmoid (v_input h i).
  Proof.
    intros ?%in_range. unfold v_on.
    now rewrite rbm_v_given, chance_of_one, sigmoid_as_tanh by auto using tanh_are_means.
  Qed.

  Lemma rbm_h_on v j : (j < m)%nat -> h_on M v j = sigmoid (h_input v j).
  Proof.
    intros ?%in_range. unfold h_on.
    now rewrite rbm_h_given, chance_of_one, sigmoid_as_tanh by auto using tanh_are_means.
  Qed.
End RBM.

(** * Tables with a column for each state *)

Lemma table_column {X} (l : list X) s : (s < length l)%nat ->
  exists x, In x l /\ forall n f i, table n l f i s = f x i.
Proof.
  revert s. induction l as [| y l IH]; intros [| s]; simpl; intros inside; try lia; [exists y; auto |].
  destruct (IH s) as (x & member & entries); [lia |]. exists x. auto.
Qed.
