(** S7. For every RBM and DBM, lambda2 <= kappa^2, where kappa = (|W|_2 / 4) (1 + |W|_2 |W|_max / 24).
    Let f be an eigenfunction of the visible layer, and g its mean given the hidden layer. One quantity, the
    mean squared slope of g, is bounded below by Efron and Stein's inequality and above by summing by parts. *)
From Formal Require Export Reversible Unrolling.

(** * The eigenvalues of an alternating sampler are those of a real function of the visible layer *)

Section Model.
  Variable M : model.
  Hypothesis some_value : (1 <= values M)%nat.
  Notation X := (states (gibbs M)).
  Notation E := (mean X (pi (gibbs M))).
  Let chain := gibbs_is_chain M some_value.
  Let pi_law := pi_is_law _ chain.

  Lemma condition_on_v F : E F = E (fun x => given_v M (fun h => F (fst x, h)) (fst x)).
  Proof.
    rewrite !gibbs_pi_mean. f_equal. apply sum_ext; intros v _.
    symmetry. apply (redraw_hidden M v (fun h => F (v, h))).
  Qed.

  Lemma condition_on_h F : E F = E (fun x => given_h M (fun v => F (v, snd x)) (snd x)).
  Proof.
    rewrite !gibbs_pi_mean, !(sum_swap (visibles M)). f_equal. apply sum_ext; intros h _.
    symmetry. apply (redraw_visible M some_value h (fun v => F (v, h))).
  Qed.

  Lemma project_on_v f g : E (fun x => f (fst x) * g (snd x)) = E (fun x => f (fst x) * given_v M g (fst x)).
  Proof. rewrite condition_on_v. apply mean_ext; intros x _. apply (mean_scale _ _ (f (fst x)) g). Qed.

  Lemma project_on_h f g : E (fun x => f (fst x) * g (snd x)) = E (fun x => g (snd x) * given_h M f (snd x)).
  Proof.
    rewrite condition_on_h. apply mean_ext; intros x _. unfold given_h. rewrite <- mean_scale.
    apply mean_ext; intros. apply Rmult_comm.
  Qed.

  Lemma step_is_symmetric f g : E (fun x => f (fst x) * given_v M (given_h M g) (fst x))
    = E (fun x => g (fst x) * given_v M (given_h M f) (fst x)).
  Proof. rewrite <- !project_on_v, !project_on_h. apply mean_ext; intros. apply Rmult_comm. Qed.

  Lemma mean_square_pos f x : In x X -> f x <> 0 -> 0 < E (fun x => f x ^ 2).
  Proof. intros. apply (size_pos_iff _ pi_law); eauto using gibbs_pi_pos. Qed.

  Definition is_mode (lambda : R) (f : layer -> R) :=
    E (fun x => f (fst x)) = 0 /\ (exists x, In x X /\ f (fst x) <> 0)
    /\ forall x, In x X -> given_v M (given_h M f) (fst x) = lambda * f (fst x).

  Lemma eigenvalues_are_real a b : is_eigenvalue (gibbs M) a b -> b = 0 /\ (a = 0 \/ exists f, is_mode a f).
  Proof.
    intros (f & g & (x0 & member & nonzero) & f_centred & g_centred & eigen).
    (* After one step, a function depends only on the visible layer. *)
    set (next u v := mean X (step (gibbs M) (v, [])) u). set (F := next f). set (G := next g).
    change (forall x, In x X -> F (fst x) = a * f x - b * g x /\ G (fst x) = b * f x + a * g x) in eigen.
    assert (twice : forall u v, given_v M (given_h M u) v = next (fun y => u (fst y)) v)
      by (intros; unfold next; now rewrite gibbs_step_mean).
    assert (F_next : forall v, given_v M (given_h M F) v = a * F v - b * G v).
    { intros v. rewrite twice. unfold next.
      now rewrite (mean_ext _ _ _ _ (fun y inside => proj1 (eigen y inside))), mean_minus, !mean_scale. }
    assert (G_next : forall v, given_v M (given_h M G) v = b * F v + a * G v).
    { intros v. rewrite twice. unfold next.
      now rewrite (mean_ext _ _ _ _ (fun y inside => proj2 (eigen y inside))), mean_plus, !mean_scale. }
    destruct (Req_dec (a ^ 2 + b ^ 2) 0) as [zero | modulus]; [split; [| left]; nra |].
    assert (alive : F (fst x0) <> 0 \/ G (fst x0) <> 0).
    { assert (size : F (fst x0) ^ 2 + G (fst x0) ^ 2 = (a ^ 2 + b ^ 2) * (f x0 ^ 2 + g x0 ^ 2))
        by (destruct (eigen x0 member) as (-> & ->); ring).
      destruct (Req_dec (F (fst x0)) 0) as [F_zero |]; [right; intros G_zero | now left].
      apply (Rmult_integral_contrapositive_currified _ (f x0 ^ 2 + g x0 ^ 2) modulus);
        [clear - nonzero; destruct nonzero; nra |].
      rewrite <- size, F_zero, G_zero. ring. }
    assert (b = 0) as ->.
    { assert (cross : b * (E (fun x => F (fst x) ^ 2) + E (fun x => G (fst x) ^ 2)) = 0).
      { rewrite <- (Rminus_diag_eq _ _ (step_is_symmetric F G)), <- mean_minus, <- mean_plus, <- mean_scale.
        apply mean_ext; intros. rewrite F_next, G_next. ring. }
      apply Rmult_integral in cross as [| cross]; [assumption |].
      pose proof (mean_square_nonneg _ _ (fun x => F (fst x)) pi_law).
      pose proof (mean_square_nonneg _ _ (fun x => G (fst x)) pi_law).
      destruct alive as [?%(mean_square_pos (fun x => F (fst x)) x0 member)
        | ?%(mean_square_pos (fun x => G (fst x)) x0 member)]; lra. }
    split; [reflexivity | right]. destruct alive; [exists F | exists G]; (split; [| split; [now exists x0 |]]).
    - rewrite <- f_centred. apply (stationary_step _ chain).
    - intros. rewrite F_next. ring.
    - rewrite <- g_centred. apply (stationary_step _ chain).
    - intros. rewrite G_next. ring.
  Qed.

  Section Mode.
    Variables (lambda : R) (f : layer -> R).
    Hypothesis mode : is_mode lambda f.
    Notation g := (given_h M f).
    Notation size := (E (fun x => f (fst x) ^ 2)).

    Lemma size_pos : 0 < size.
    Proof. destruct mode as (_ & (x & ? & ?) & _). now apply (mean_square_pos (fun x => f (fst x)) x). Qed.

    Lemma mean_of_product : E (fun x => f (fst x) * g (snd x)) = lambda * size.
    Proof. rewrite project_on_v, <- mean_scale. apply mean_ext; intros x ->%mode. ring. Qed.

    Lemma size_of_projection : E (fun x => g (snd x) ^ 2) = lambda * size.
    Proof. rewrite <- mean_of_product, project_on_h. apply mean_ext; intros. ring. Qed.

    Lemma size_of_residual : E (fun x => (f (fst x) - g (snd x)) ^ 2) = (1 - lambda) * size.
    Proof.
      rewrite (mean_ext _ _ _ (fun x => f (fst x) ^ 2 - 2 * (f (fst x) * g (snd x)) + g (snd x) ^ 2))
        by (intros; ring).
      rewrite mean_plus, mean_minus, mean_scale, mean_of_product, size_of_projection. ring.
    Qed.

    (** If f (v) = g (h) in every state, then f is constant, and so 0. *)
    Lemma mode_range : 0 <= lambda < 1.
    Proof.
      pose proof size_pos. pose proof (mean_square_nonneg _ _ (fun x => g (snd x)) pi_law) as projection.
      cbv beta in projection. rewrite size_of_projection in projection. split; [nra |].
      destruct mode as (centred & ((v, h) & (in_v & in_h)%in_prod_iff & nonzero) & _).
      apply Rnot_le_lt. intros large.
      assert (flat : forall v, In v (visibles M) -> f v = g h).
      { intros u in_u. destruct (Req_dec (f u - g h) 0) as [| apart]; [lra |].
        apply (mean_square_pos (fun x => f (fst x) - g (snd x)) (u, h)) in apart; [| now apply in_prod].
        rewrite size_of_residual in apart. nra. }
      apply nonzero. rewrite <- centred, flat, <- (mean_const _ _ (g h) pi_law) by assumption.
      apply mean_ext; intros (u, ?) (? & _)%in_prod_iff. symmetry. now apply flat.
    Qed.
  End Mode.

  Theorem lambda2_by_modes c :
    0 <= c -> (forall lambda f, is_mode lambda f -> lambda <= c) -> lambda2 (gibbs M) <= c.
  Proof.
    intros nonneg modes. apply sup_le; [now right |]. intros r (a & b & (-> & real)%eigenvalues_are_real & ->).
    assert (0 <= a <= c)
      by (destruct real as [-> | (f & mode)]; [lra | split; [eapply mode_range | eapply modes]; eassumption]).
    replace (a ^ 2 + 0 ^ 2) with (a ^ 2) by ring. now rewrite sqrt_pow2.
  Qed.
End Model.

(** * RBMs *)

Definition kappa (W : matrix) := norm2 W / 4 * (1 + norm2 W * normmax W / 24).

Lemma quarter_stretches (W : matrix) s : stretches W s -> stretches (each (fun w => w / 4) W) (s / 4).
Proof.
  intros bounded x. specialize (bounded x). cbn [each rows cols].
  replace (squares (rows W) _) with (squares (rows W) (times W x) / 16); [lra |].
  unfold squares. rewrite <- sum_div. apply sum_ext; intros i _.
  replace (times (each _ W) x i) with (times W x i / 4); [field |].
  unfold times. rewrite <- sum_div. apply sum_ext; intros. simpl. field.
Qed.

Section RBM.
  Variables (n m : nat) (W : nat -> nat -> R) (a b : nat -> R) (lambda : R) (f : layer -> R).
  Notation M := (rbm n m W a b).
  Notation E := (mean (states (gibbs M)) (pi (gibbs M))).
  Notation g := (given_h M f).
  Notation size := (E (fun x => f (fst x) ^ 2)).
  Let some_value : (1 <= values M)%nat := le_S _ _ (le_n 1).
  Let pi_law := pi_is_law _ (gibbs_is_chain M some_value).
  Hypothesis mode : is_mode M lambda f.

  (** [means v j] is the mean of hidden spin j given v. The sum of each spin times the slope of g in it splits into
      [signal], from the means, and [noise]. *)
  Let means (v : layer) (j : nat) := tanh (h_input n W b v j / 2).
  Let noise (v h : layer) := sum (range m) (fun j => (spin h j - means v j) * slope j g h).
  Let signal (v h : layer) := sum (range m) (fun j => means v j * slope j g h).
  Let centred_signal (v h : layer) := signal v h - given_h M (fun u => signal u h) h.
  Let energy (v h : layer) := sum (range m) (fun j => (1 - means v j ^ 2) * slope j g h ^ 2).
  Notation D := (E (fun x => energy (fst x) (snd x))).

  (** Efron and Stein's inequality, given v. *)
  Lemma energy_at_least : lambda * (1 - lambda) * size <= D.
  Proof.
    replace (lambda * _ * _) with (E (fun x => g (snd x) ^ 2) - lambda ^ 2 * size)
      by (rewrite (size_of_projection M some_value lambda f mode); ring).
    rewrite (condition_on_v M (fun x => g (snd x) ^ 2)), (condition_on_v M (fun x => energy _ _)), <- mean_scale,
      <- mean_minus.
    apply mean_le; [assumption |]. intros x member. cbn [fst snd].
    rewrite <- Rpow_mult_distr, <- (proj2 (proj2 mode) x member). unfold given_v. rewrite !rbm_h_given.
    apply (Rle_trans _ _ _ (efron_stein m _ g (tanh_are_means _))), Req_le. unfold energy. rewrite mean_of_sum.
    apply sum_ext; intros. now rewrite mean_scale.
  Qed.

  Lemma energy_by_parts : D = E (fun x => noise (fst x) (snd x) * (g (snd x) - f (fst x))).
  Proof.
    rewrite (condition_on_v M (fun x => energy _ _)), (condition_on_v M (fun x => noise _ _ * _)).
    apply mean_ext; intros (v, ?) _. unfold given_v, energy, noise. cbn [fst snd]. rewrite !rbm_h_given. symmetry.
    erewrite mean_ext by (intros; symmetry; apply sum_scale_r).
    rewrite !mean_of_sum. apply sum_ext; intros j inside.
    etransitivity; [apply (by_parts m (means v) j g (fun h => g h - f v) inside) |].
    apply mean_ext; intros. unfold slope. field.
  Qed.

  (** The sum of noise and signal depends only on h, and so is orthogonal to f - g. *)
  Lemma energy_as_covariance : D = E (fun x => centred_signal (fst x) (snd x) * (f (fst x) - g (snd x))).
  Proof.
    set (w h := sum (range m) (fun j => spin h j * slope j g h) - given_h M (fun u => signal u h) h).
    pose proof (Rminus_diag_eq _ _ (project_on_h M some_value f w)) as orthogonal.
    apply Rminus_diag_uniq_sym. rewrite energy_by_parts, <- orthogonal, <- !mean_minus.
    apply mean_ext; intros (v, h) _. cbn [fst snd].
    replace (w h) with (noise v h + centred_signal v h); [ring |].
    unfold w, centred_signal, Rminus. rewrite <- Rplus_assoc. f_equal. unfold noise, signal. rewrite <- sum_plus.
    apply sum_ext; intros. ring.
  Qed.

  Lemma input_after_flip v i j : In v (layers 2 n) -> In i (range n) ->
    h_input n W b (put v i 1) j = h_input n W b (put v i 0) j + W i j.
  Proof.
    intros member inside. unfold h_input. rewrite Rplus_assoc. f_equal.
    rewrite <- (sum_pick' _ i (fun i => W i j) (range_NoDup n) inside), <- sum_plus. apply sum_ext; intros l _.
    unfold bit. rewrite !(value_put 2 n) by assumption.
    destruct (Nat.eqb_spec l i); [rewrite indicator_yes | rewrite indicator_no]; simpl; (assumption || ring).
  Qed.

  (** Given h, the slopes are fixed and the visible spins are independent. *)
  Lemma signal_is_small :
    norm2 (weights M) <= 4 -> E (fun x => centred_signal (fst x) (snd x) ^ 2) <= kappa (weights M) ^ 2 * D.
  Proof.
    intros weak.
    rewrite (condition_on_h M some_value (fun x => _ ^ 2)), (condition_on_h M some_value (fun x => energy _ _)),
      <- mean_scale.
    apply mean_le; [assumption |]. intros (?, h) _. cbn [fst snd]. unfold centred_signal, given_h.
    rewrite variance_centred by now apply v_given_is_law. unfold variance. rewrite !rbm_v_given.
    set (s := norm2 (weights M) / 4). set (alpha := normmax (weights M) / 4).
    replace (kappa (weights M)) with (s + 2 / 3 * alpha * s ^ 2) by (unfold kappa, s, alpha; field).
    apply (variance_of_conditional_means (each (fun w => w / 4) (weights M)) s alpha
      (fun v j => h_input n W b v j / 2) (fun j => slope j g h)).
    - pose proof (norm2_nonneg (weights M)). unfold s. lra.
    - apply quarter_stretches. exact (norm2_bounds _).
    - apply (quarter_stretches (transpose (weights M))). exact (norm2_bounds_transpose _).
    - apply div_nonneg; [apply largest_nonneg | lra].
    - intros i j row column. assert (Rabs (W i j) <= normmax (weights M)) as entry
        by now apply (largest_ge2 _ _ (fun i j => Rabs (W i j))).
      unfold alpha. revert entry. cbn [each Definitions.entry weights rbm]. by_cases.
    - intros v i j member inside. rewrite input_after_flip by assumption. simpl. field.
    - apply tanh_are_means.
  Qed.

  Lemma mode_at_most_kappa : lambda <= kappa (weights M) ^ 2.
  Proof.
    pose proof (mode_range M some_value lambda f mode) as range.
    pose proof (size_pos M some_value lambda f mode) as alive.
    destruct (Rle_lt_dec (norm2 (weights M)) 4) as [weak | strong].
    - assert (residual : 0 < (1 - lambda) * size) by (apply Rmult_lt_0_compat; lra).
      assert (squared : D ^ 2 <= kappa (weights M) ^ 2 * D * ((1 - lambda) * size)).
      { rewrite energy_as_covariance at 1. eapply Rle_trans; [apply weighted_cauchy_schwarz, pi_law |].
        cbv beta. rewrite (size_of_residual M some_value lambda f mode).
        apply Rmult_le_compat_r, signal_is_small; lra. }
      pose proof energy_at_least as lower. rewrite Rmult_assoc in lower.
      pose proof (Rmult_le_pos _ _ (pow2_ge_0 (kappa (weights M))) (Rlt_le _ _ residual)) as nonneg.
      apply (Rmult_le_reg_r _ _ _ residual), (Rle_trans _ _ _ lower).
      revert squared nonneg. generalize D ((1 - lambda) * size) (kappa (weights M) ^ 2). clear. intros. nra.
    - assert (0 <= normmax (weights M)) by apply largest_nonneg.
      assert (0 <= norm2 (weights M) * normmax (weights M)) by (apply Rmult_le_pos; lra).
      assert (1 <= kappa (weights M)) by (unfold kappa; nra). nra.
  Qed.
End RBM.

Theorem s7 M : is_rbm M \/ is_dbm M ->
  lambda2 (gibbs M) <= (norm2 (weights M) / 4 * (1 + norm2 (weights M) * normmax (weights M) / 24)) ^ 2.
Proof.
  intros family. assert (is_rbm M) as (n & m & W & a & b & _ & ->) by (destruct family; auto using dbm_is_rbm).
  apply lambda2_by_modes; [simpl; lia | apply pow2_ge_0 | apply mode_at_most_kappa].
Qed.
