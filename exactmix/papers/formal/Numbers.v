(** Quotients, logarithms, ceilings, suprema and first times. *)
From Coq Require Import Classical Wf_nat.
From Formal Require Export Sums.

(** Splits every absolute value, minimum and maximum of the goal into its cases. *)
Ltac by_cases := unfold Rabs, Rmin, Rmax; repeat destruct Rcase_abs; repeat destruct Rle_dec; try lra.

(** * Quotients *)

Lemma div_nonneg x y : 0 <= x -> 0 <= y -> 0 <= x / y.
Proof.
  intros x_nonneg [pos | <-]; unfold Rdiv.
  - apply Rmult_le_pos; auto using Rlt_le, Rinv_0_lt_compat.
  - rewrite Rinv_0. lra.
Qed.

Lemma div_le_iff x y c : 0 < c -> x / c <= y <-> x <= y * c.
Proof. intros pos. assert (x = x / c * c) by (field; lra). split; nra. Qed.

Lemma le_div_iff x y c : 0 < c -> x <= y / c <-> x * c <= y.
Proof. intros pos. assert (y = y / c * c) by (field; lra). split; nra. Qed.

(** * Exponentials and logarithms *)

Lemma exp_le x y : x <= y -> exp x <= exp y.
Proof. intros [less | ->]; [left; now apply exp_increasing | lra]. Qed.

Lemma ln_le x y : 0 < x -> x <= y -> ln x <= ln y.
Proof. intros pos [less | ->]; [left; now apply ln_increasing | lra]. Qed.

Lemma ln_div x y : 0 < x -> 0 < y -> ln (x / y) = ln x - ln y.
Proof. intros. unfold Rdiv. rewrite ln_mult, ln_Rinv; auto using Rinv_0_lt_compat. Qed.

Lemma pow_as_exp x t : 0 < x -> x ^ t = exp (INR t * ln x).
Proof. intros pos. now rewrite <- Rpower_pow. Qed.

(** * Floors and ceilings *)

Lemma floor_bounds x : x - 1 < floor x <= x.
Proof. unfold floor. pose proof (archimed x). lra. Qed.

Lemma ceil_bounds x : x <= ceil x < x + 1.
Proof. unfold ceil. pose proof (floor_bounds (- x)). lra. Qed.

Lemma floor_whole x : exists z, floor x = IZR z.
Proof. exists (up x - 1)%Z. now rewrite minus_IZR. Qed.

Lemma ceil_whole x : exists z, ceil x = IZR z.
Proof. unfold ceil. destruct (floor_whole (- x)) as (z & ->). exists (- z)%Z. now rewrite opp_IZR. Qed.

Lemma ceil_natural x : exists t, INR t = Rmax 0 (ceil x).
Proof.
  destruct (ceil_whole x) as (z & ->). exists (Z.to_nat z). rewrite INR_IZR_INZ.
  destruct (Z.le_ge_cases 0 z) as [sign | sign].
  - rewrite Rmax_right by now apply IZR_le. f_equal. lia.
  - rewrite Rmax_left by now apply IZR_le. f_equal. lia.
Qed.

(** The number of steps after which a geometric decay has reached its target. *)
Lemma geometric_steps c rho eps t : 0 < c -> 0 < rho < 1 -> 0 < eps ->
  ln (c / eps) / ln (1 / rho) <= INR t -> c * rho ^ t <= eps.
Proof.
  intros c_pos rho_range eps_pos enough.
  assert (ln rho < ln 1) by (apply ln_increasing; lra).
  rewrite !ln_div, div_le_iff, ln_1 in enough by lra.
  rewrite pow_as_exp, <- (exp_ln c), <- (exp_ln eps), <- exp_plus by lra.
  apply exp_le. lra.
Qed.

(** * Suprema and infima *)

Lemma sup_ge (E : R -> Prop) x c : (forall y, E y -> y <= c) -> E x -> x <= sup E.
Proof.
  intros above member. unfold sup.
  destruct (decide (bound E)) as [bounded | unbounded]; [| elim unbounded; now exists c].
  destruct (decide (exists x, E x)) as [inhabited | empty]; [| elim empty; eauto].
  destruct completeness as (s & upper & least). now apply upper.
Qed.

Lemma sup_le (E : R -> Prop) c : (exists x, E x) \/ 0 <= c -> (forall x, E x -> x <= c) -> sup E <= c.
Proof.
  intros proper above. unfold sup.
  destruct (decide (bound E)) as [bounded | unbounded]; [| elim unbounded; now exists c].
  destruct (decide (exists x, E x)) as [inhabited | empty]; [| tauto].
  destruct completeness as (s & upper & least). now apply least.
Qed.

Lemma inf_le (E : R -> Prop) x c : (forall y, E y -> c <= y) -> E x -> inf E <= x.
Proof.
  intros below member. unfold inf. enough (- x <= sup (fun y => E (- y))) by lra.
  apply sup_ge with (- c); [intros y ?%below; lra | now rewrite Ropp_involutive].
Qed.

Lemma inf_ge (E : R -> Prop) c : (exists x, E x) \/ c <= 0 -> (forall x, E x -> c <= x) -> c <= inf E.
Proof.
  intros proper below. unfold inf. enough (sup (fun y => E (- y)) <= - c) by lra.
  apply sup_le; [| intros y ?%below; lra].
  destruct proper as [(x & member) | ?]; [left | lra]. exists (- x). now rewrite Ropp_involutive.
Qed.

Lemma inf_attained (E : R -> Prop) x : E x -> (forall y, E y -> x <= y) -> inf E = x.
Proof. intros member least. apply Rle_antisym; [apply inf_le with x | apply inf_ge]; eauto. Qed.

Lemma inf_empty (E : R -> Prop) : (forall x, ~ E x) -> inf E = 0.
Proof.
  intros empty. unfold inf, sup. destruct (decide (bound _)); [| lra].
  destruct (decide _) as [(x & member) |]; [now elim (empty (- x)) | lra].
Qed.

(** * First times *)

Lemma first_time_is (P : nat -> Prop) t : P t -> (forall s, P s -> (t <= s)%nat) -> first_time P = INR t.
Proof. intros holds least. apply inf_attained; [eauto |]. intros y (s & ? & ->). auto using le_INR. Qed.

Lemma first_time_attained (P : nat -> Prop) :
  (exists t, P t) -> exists t, P t /\ first_time P = INR t /\ forall s, P s -> (t <= s)%nat.
Proof.
  intros some.
  destruct (dec_inh_nat_subset_has_unique_least_element P (fun t => classic (P t)) some)
    as (t & (holds & least) & _).
  exists t. auto using first_time_is.
Qed.

Lemma first_time_le (P : nat -> Prop) t : P t -> first_time P <= INR t.
Proof.
  intros holds. destruct (first_time_attained P) as (s & _ & -> & least); eauto using le_INR.
Qed.
