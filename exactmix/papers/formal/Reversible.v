(** A chain as an operator on functions, in the norm of its stationary law. For a reversible chain, the norm on
    the functions of mean 0 is lambda2. *)
From Coq Require Import Classical.
From Formal Require Export Variance Compactness Ergodic.

Lemma sup_nonneg (E : R -> Prop) : (forall x, E x -> 0 <= x) -> 0 <= sup E.
Proof.
  intros nonneg. unfold sup. destruct (decide (bound E)); [| lra].
  destruct (decide _) as [(x & member) |]; [| lra].
  destruct completeness as (s & upper & least). apply Rle_trans with x; auto.
Qed.

Section Operator.
  Context {T : Type} (C : chain T).
  Notation X := (states C).
  Notation E := (mean X (pi C)).
  Definition advance (f : T -> R) (x : T) := mean X (step C x) f.
  Definition size (f : T -> R) := E (fun x => f x ^ 2).
  Definition shrinks_by (s : R) := forall f, E f = 0 -> size (advance f) <= s ^ 2 * size f.
  Definition real_eigenvalue (mu : R) :=
    exists f, E f = 0 /\ 0 < size f /\ forall x, In x X -> advance f x = mu * f x.
  Definition reversible := forall x y, In x X -> In y X -> pi C x * step C x y = pi C y * step C y x.

  Hypotheses (pi_law : is_law X (pi C)) (positive : forall x, In x X -> 0 < pi C x).

  Lemma size_nonneg f : 0 <= size f.
  Proof. now apply mean_square_nonneg. Qed.

  Lemma size_ge_term f x : In x X -> pi C x * f x ^ 2 <= size f.
  Proof. apply (mean_ge_term _ _ (fun x => f x ^ 2)); auto using pow2_ge_0. Qed.

  Lemma size_pos_iff f : 0 < size f <-> exists x, In x X /\ f x <> 0.
  Proof.
    split.
    - intros pos. apply NNPP. intros none. enough (size f = 0) by lra. apply sum_zero; intros x member.
      destruct (Req_dec (f x) 0) as [-> |]; [ring | elim none; eauto].
    - intros (x & member & nonzero).
      apply Rlt_le_trans with (2 := size_ge_term f x member), Rmult_lt_0_compat; [auto | nra].
  Qed.

  Lemma eigenvalue_le s a b : 0 <= s -> shrinks_by s -> is_eigenvalue C a b -> sqrt (a ^ 2 + b ^ 2) <= s.
  Proof.
    intros nonneg shrinks (f & g & (x & member & nonzero) & f_small%shrinks & g_small%shrinks & eigen).
    assert (total : 0 < size f + size g).
    { pose proof (size_nonneg f). pose proof (size_nonneg g).
      destruct nonzero; [enough (0 < size f) by lra | enough (0 < size g) by lra]; apply size_pos_iff; eauto. }
    rewrite <- (sqrt_pow2 s nonneg). apply sqrt_le_1_alt, (Rmult_le_reg_r _ _ _ total).
    replace (_ * (size f + size g)) with (size (advance f) + size (advance g)); [lra |].
    unfold size, advance. rewrite <- !mean_plus, <- mean_scale. apply mean_ext; intros y (-> & ->)%eigen. ring.
  Qed.

  Lemma lambda2_nonneg : 0 <= lambda2 C.
  Proof. apply sup_nonneg. intros r (a & b & _ & ->). apply sqrt_pos. Qed.

  Lemma lambda2_le_norm s : 0 <= s -> shrinks_by s -> lambda2 C <= s.
  Proof. intros. apply sup_le; [now right |]. intros r (a & b & ? & ->). now apply eigenvalue_le. Qed.

  (** s is the norm, and s or - s is an eigenvalue unless s = 0. *)
  Definition attained_norm (s : R) :=
    0 <= s /\ shrinks_by s /\ (s = 0 \/ exists mu, mu ^ 2 = s ^ 2 /\ real_eigenvalue mu).

  Lemma lambda2_is_norm s : attained_norm s -> lambda2 C = s.
  Proof.
    intros (nonneg & shrinks & attained). apply Rle_antisym; [now apply lambda2_le_norm |].
    destruct attained as [-> | (mu & modulus & f & centred & (x & ? & ?)%size_pos_iff & eigen)];
      [apply lambda2_nonneg |].
    apply sup_ge with s; [intros r (a & b & ? & ->); now apply eigenvalue_le |]. exists mu, 0. split.
    - assert (zero : forall p, mean X p (fun _ => 0) = 0) by (intros; apply sum_zero; intros; ring).
      exists f, (fun _ => 0).
      repeat split; eauto; [unfold advance in eigen; rewrite eigen by assumption | rewrite zero]; ring.
    - rewrite <- (sqrt_pow2 s nonneg) at 1. f_equal. lra.
  Qed.

  Lemma self_adjoint f g : reversible -> E (fun x => f x * advance g x) = E (fun x => g x * advance f x).
  Proof.
    intros balance. unfold advance, mean.
    assert (double : forall u w, sum X (fun x => pi C x * (u x * sum X (fun y => step C x y * w y)))
      = sum X (fun x => sum X (fun y => pi C x * step C x y * (u x * w y))))
      by (intros; apply sum_ext; intros; rewrite <- !sum_scale_l; apply sum_ext; intros; ring).
    rewrite !double, sum_swap. do 2 (apply sum_ext; intros). rewrite balance by assumption. ring.
  Qed.

  Hypothesis valid : is_chain C.

  Lemma advance_centred f : E f = 0 -> E (advance f) = 0.
  Proof. intros <-. now apply stationary_step. Qed.

  (** Jensen's inequality. *)
  Lemma advance_contracts f : size (advance f) <= size f.
  Proof.
    unfold size at 2. rewrite <- (stationary_step C valid). apply mean_le; [assumption |]. intros x member.
    pose proof (variance_nonneg _ _ f (step_is_law C valid x member)). unfold variance, advance in *. lra.
  Qed.

  Lemma ergodic_eigenvalue mu : ergodic C -> real_eigenvalue mu -> mu ^ 2 < 1.
  Proof.
    intros mixing%(ergodic_is_primitive C valid) (f & centred & (x & member & nonzero)%size_pos_iff & eigen).
    assert (powers : forall t y, In y X -> expected X (step C) t f y = mu ^ t * f y).
    { induction t as [| t IH]; intros y inside; [rewrite expected_0 by (assumption || apply valid); ring |].
      rewrite expected_S, (mean_ext _ _ _ _ IH), mean_scale.
      fold (advance f y). rewrite eigen by assumption. simpl. ring. }
    apply Rnot_le_lt. intros large. destruct (centred_decay C valid f centred) as (c & decay).
    enough (zero : f x ^ 2 <= 0) by (clear - nonzero zero; nra). apply (le_up_to_any _ _ (Rabs c)). intros e pos.
    destruct (primitive_mixes C valid (sqrt e) mixing (sqrt_lt_R0 _ pos)) as (t & close).
    specialize (decay t x member).
    rewrite powers, Rpow_mult_distr, <- pow_mult, Nat.mul_comm, pow_mult in decay by assumption.
    assert (mixed : distance C t ^ 2 <= e)
      by (rewrite <- (pow2_sqrt e) by lra; apply pow_incr; split; [apply largest_nonneg | lra]).
    pose proof (Rmult_le_compat_r _ _ _ (pow2_ge_0 (f x)) (pow_R1_Rle _ t large)).
    pose proof (Rmult_le_compat_r _ _ _ (pow2_ge_0 (distance C t)) (Rle_abs c)).
    pose proof (Rmult_le_compat_l _ _ _ (Rabs_pos c) mixed). lra.
  Qed.

  (** * The norm of a reversible chain is attained *)

  Hypothesis balance : reversible.
  (** [top] is the square of the norm. *)
  Let ratios r := exists f, E f = 0 /\ size f = 1 /\ r = size (advance f).
  Let top := sup ratios.

  Lemma ratios_at_most_1 r : ratios r -> r <= 1.
  Proof. intros (f & _ & <- & ->). apply advance_contracts. Qed.

  Lemma top_range : 0 <= top <= 1.
  Proof.
    split; [apply sup_nonneg; intros r (f & _ & _ & ->); apply size_nonneg | apply sup_le;
      auto using Rle_0_1, ratios_at_most_1].
  Qed.

  Lemma top_bounds f : E f = 0 -> size (advance f) <= top * size f.
  Proof.
    intros centred.
    destruct (size_nonneg f) as [pos | zero]; [| pose proof (advance_contracts f); rewrite <- zero in *; lra].
    set (c := sqrt (/ size f)).
    assert (square : c ^ 2 = / size f) by now apply pow2_sqrt, Rlt_le, Rinv_0_lt_compat.
    assert (scaled : forall u w, (forall x, u x = c * w x) -> size u = size w / size f).
    { intros u w same. unfold Rdiv. rewrite Rmult_comm, <- square. unfold size. rewrite <- mean_scale.
      apply mean_ext; intros. rewrite same. ring. }
    apply div_le_iff, (sup_ge _ _ 1 ratios_at_most_1); [assumption |]. exists (fun x => c * f x). repeat split.
    - rewrite mean_scale, centred. ring.
    - rewrite (scaled _ f) by reflexivity. field. lra.
    - symmetry. apply scaled. intros. apply mean_scale.
  Qed.

  (** A function that nearly attains the norm is nearly an eigenfunction of P^2. *)
  Lemma nearly_an_eigenfunction f : E f = 0 -> size f = 1 ->
    size (fun x => advance (advance f) x - top * f x) <= top - size (advance f).
  Proof.
    intros centred unit. pose proof (top_bounds _ (advance_centred f centred)).
    pose proof (top_bounds f centred). pose proof top_range.
    replace (size (fun x => _ - _)) with
      (size (advance (advance f)) - 2 * top * size (advance f) + top ^ 2 * size f);
      [rewrite unit in *; nra |].
    replace (size (advance f)) with (E (fun x => f x * advance (advance f) x))
      by (rewrite self_adjoint by assumption; apply mean_ext; intros; ring).
    unfold size. rewrite <- !mean_scale, <- mean_minus, <- mean_plus. apply mean_ext; intros. ring.
  Qed.

  Lemma eigenfunction_of_square : 0 < top ->
    exists f, E f = 0 /\ 0 < size f /\ forall x, In x X -> advance (advance f) x - top * f x = 0.
  Proof.
    intros top_pos. destruct (positive_lower_bound X (pi C) positive) as (c & c_pos & least).
    assert (linear :
      forall p F, (forall x, In x X -> steady X (F x)) -> steady X (fun f => mean X p (fun x => F x f)))
      by (intros; apply steady_sum; auto using steady_scale).
    destruct (exact_solution X (fun e g => E g = 0 /\ size g = 1
      /\ forall x, In x X -> Rabs (advance (advance g) x - top * g x) <= e)) as (f & inequality & equation).
    - split; [| intros e e' g ? (? & ? & ?); repeat split; eauto using Rle_trans]. intros e pos.
      assert (0 < c * e ^ 2) by (apply Rmult_lt_0_compat, pow_lt; assumption).
      assert (exists r, ratios r /\ top - c * e ^ 2 < r) as (r & (g & centred & unit & ->) & high).
      { apply NNPP. intros none. enough (top <= Rmax 0 (top - c * e ^ 2)) as low by (revert low; by_cases).
        apply sup_le; [right; apply Rmax_l |]. intros r ?. apply Rmax_Rle. right. apply Rnot_lt_le. eauto. }
      exists g. repeat split; try assumption. intros x member. apply le_of_squares; [lra |]. rewrite pow2_abs.
      pose proof (Rle_trans _ _ _ (size_ge_term _ x member) (nearly_an_eigenfunction g centred unit)) as small.
      apply (Rmult_le_reg_l _ _ _ c_pos).
      eapply Rle_trans; [apply Rmult_le_compat_r, (least x member); apply pow2_ge_0 |].
      cbv beta in small. lra.
    - intros x member. exists (1 + 1 / pi C x). intros e g (_ & unit & _).
      assert (g x ^ 2 <= 1 / pi C x)
        by (apply le_div_iff; [auto |]; rewrite <- unit, Rmult_comm; now apply size_ge_term).
      generalize dependent (1 / pi C x). clear. intros. by_cases; nra.
    - exists f. repeat split.
      + apply (equation (fun g => E g)); [apply (linear _ (fun x g => g x)), steady_value |].
        intros e g ? (-> & _). by_cases.
      + (* The absolute values of each solution add up to 1 at least. *)
        apply size_pos_iff, NNPP. intros none. enough (large : - sum X (fun x => Rabs (f x)) <= -1).
        { rewrite sum_zero in large; [lra |]. intros x member.
          destruct (Req_dec (f x) 0) as [-> |]; [by_cases | elim none; eauto]. }
        apply (inequality (fun g => - sum X (fun x => Rabs (g x))));
          [apply steady_opp, steady_sum; auto using steady_abs, steady_value |].
        intros e g ? (_ & unit & _). enough (1 <= sum X (fun x => Rabs (g x))) by lra.
        apply le_of_squares; [apply sum_nonneg; auto using Rabs_pos |]. rewrite pow1, <- unit.
        apply mean_at_most; [assumption |]. intros x member.
        apply pow_maj_Rabs, (sum_ge_term _ (fun x => Rabs (g x))); auto using Rabs_pos.
      + intros x member. apply (equation (fun g => advance (advance g) x - top * g x)).
        * apply steady_plus; [| now apply steady_opp, steady_scale, steady_value].
          apply (linear _ (fun y g => advance g y)). intros. apply (linear _ (fun z g => g z)), steady_value.
        * intros e g _ (_ & _ & close). rewrite Rminus_0_r. auto.
  Qed.

  (** (P - s) (P + s) f = 0, so f belongs to - s or else (P + s) f belongs to s. *)
  Theorem reversible_norm : attained_norm (lambda2 C).
  Proof.
    enough (attained : attained_norm (sqrt top)) by now rewrite (lambda2_is_norm _ attained).
    destruct top_range as (nonneg & _). pose proof (pow2_sqrt top nonneg) as square.
    split; [apply sqrt_pos | split; [unfold shrinks_by; rewrite square; exact top_bounds |]].
    destruct nonneg as [(f & centred & alive & eigen)%eigenfunction_of_square | <-]; [right | left; apply sqrt_0].
    set (s := sqrt top) in *. set (g x := advance f x + s * f x). destruct (size_nonneg g) as [pos | zero].
    - exists s. split; [reflexivity |]. exists g. unfold g. repeat split; [| assumption |].
      + rewrite mean_plus, mean_scale, advance_centred, centred by assumption. ring.
      + intros x twice%eigen. unfold advance at 1. rewrite mean_plus, mean_scale.
        rewrite <- square in twice. unfold advance in *. lra.
    - exists (- s). split; [ring |]. exists f. repeat split; try assumption. intros x member.
      destruct (Req_dec (g x) 0); [unfold g in *; lra |]. enough (0 < size g) by lra. apply size_pos_iff. eauto.
  Qed.

  Lemma lambda2_below_1 : ergodic C -> lambda2 C < 1.
  Proof.
    intros mixing. destruct reversible_norm as (? & _ & [| (mu & ? & ?%ergodic_eigenvalue)]); (assumption || nra).
  Qed.
End Operator.

(** * The multiplicative reversiblization *)

Section Reversiblization.
  Context {T : Type} (C : chain T).
  Notation X := (states C).
  Notation E := (mean X (pi C)).
  Hypotheses (valid : is_chain C) (positive : forall x, In x X -> 0 < pi C x).
  Let pi_law := pi_is_law C valid.

  Definition backwards (f : T -> R) (z : T) := mean X (fun y => pi C y * step C y z / pi C z) f.

  Lemma advance_reversiblization f x : advance (reversiblization C) f x = advance C (backwards f) x.
  Proof. apply (mean_mixture X X _ (fun z y => pi C y * step C y z / pi C z)). Qed.

  Lemma backwards_is_adjoint f g : E (fun z => g z * backwards f z) = E (fun y => f y * advance C g y).
  Proof.
    transitivity (sum X (fun z => sum X (fun y => pi C y * (f y * (step C y z * g z))))).
    - apply sum_ext; intros z ?%positive. unfold backwards, mean.
      rewrite <- !sum_scale_l. apply sum_ext; intros. field. lra.
    - rewrite sum_swap. apply sum_ext; intros. now rewrite !sum_scale_l.
  Qed.

  Lemma reversiblization_shrinks s : shrinks_by C s -> shrinks_by (reversiblization C) (s ^ 2).
  Proof.
    intros shrinks f centred. set (g := backwards f). change (size (reversiblization C)) with (size C).
    replace (size C (advance _ f)) with (size C (advance C g))
      by (apply mean_ext; intros; now rewrite advance_reversiblization).
    assert (forward : size C (advance C g) <= s ^ 2 * size C g).
    { apply shrinks. rewrite (mean_ext _ _ _ (fun z => 1 * g z)) by (intros; ring).
      unfold g. rewrite (backwards_is_adjoint f (fun _ => 1)), <- centred. apply mean_ext; intros y member.
      unfold advance. rewrite mean_const by now apply step_is_law. ring. }
    assert (dual : size C g ^ 2 <= size C f * size C (advance C g)).
    { eapply Rle_trans; [| apply weighted_cauchy_schwarz, pi_law]. rewrite <- backwards_is_adjoint.
      right. f_equal. apply mean_ext; intros. fold g. ring. }
    pose proof (Rmult_le_compat_l _ _ _ (size_nonneg C pi_law f) forward).
    assert (backward : size C g <= s ^ 2 * size C f).
    { destruct (size_nonneg C pi_law g) as [pos | <-]; [apply (Rmult_le_reg_r _ _ _ pos); lra |].
      auto using Rmult_le_pos, pow2_ge_0, size_nonneg. }
    pose proof (Rmult_le_compat_l _ _ _ (pow2_ge_0 s) backward). lra.
  Qed.

  Theorem sigma2_le_norm s : 0 <= s -> shrinks_by C s -> sigma2 C <= s.
  Proof.
    intros nonneg shrinks. rewrite <- (sqrt_pow2 s nonneg).
    apply sqrt_le_1_alt, lambda2_le_norm; auto using pow2_ge_0, reversiblization_shrinks.
  Qed.

  (** For a reversible chain, the two definitions of the relaxation time agree. *)
  Theorem sigma2_of_reversible : reversible C -> sigma2 C = lambda2 C.
  Proof.
    intros balance. destruct (reversible_norm C pi_law positive valid balance) as (nonneg & shrinks & attained).
    rewrite <- (sqrt_pow2 _ nonneg). unfold sigma2. f_equal. apply lambda2_is_norm; try assumption.
    split; [apply pow2_ge_0 | split; [now apply reversiblization_shrinks |]].
    destruct attained as [-> | (mu & <- & f & centred & alive & eigen)]; [left; ring | right].
    exists (mu ^ 2). split; [reflexivity |]. exists f. repeat split; try assumption. intros x member.
    rewrite advance_reversiblization. transitivity (mu * advance C f x); [| rewrite eigen by assumption; ring].
    unfold advance at 2. rewrite <- mean_scale. apply mean_ext; intros z inside. rewrite <- eigen by assumption.
    apply sum_ext; intros y ?. rewrite balance by assumption. specialize (positive z inside). field. lra.
  Qed.
End Reversiblization.
