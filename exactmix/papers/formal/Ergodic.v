(** A finite chain is irreducible and aperiodic exactly if some power of its matrix is positive. *)
From Coq Require Import Classical.
From Formal Require Export Chains.

(** * A set of whole numbers that is closed under sums, and has no common divisor, has all large ones *)

Section ClosedUnderSums.
  Open Scope nat_scope.
  Variable P : nat -> Prop.
  Hypotheses (zero : P 0) (sums : forall s t, P s -> P t -> P (s + t)).
  Hypothesis coprime : forall d, (forall t, P t -> Nat.divide d t) -> d = 1.

  Lemma multiples k t : P t -> P (k * t).
  Proof. intros member. induction k; simpl; auto. Qed.

  (** The least gap between two members divides every member. *)
  Lemma consecutive_members : exists a, P a /\ P (a + 1).
  Proof.
    set (gap d := 0 < d /\ exists a, P a /\ P (a + d)).
    assert (some_gap : exists d, gap d).
    { apply NNPP. intros none. enough (0 = 1) by lia. apply coprime. intros [| t] member; [now exists 0 |].
      elim none. exists (S t). split; [lia | now exists 0]. }
    destruct (first_time_attained gap some_gap) as (d & (d_pos & a & lower & upper) & _ & least).
    exists a. replace 1 with d; [now split |]. apply coprime. intros t member.
    pose proof (Nat.div_mod_eq t d) as division. pose proof (Nat.mod_upper_bound t d) as remainder.
    destruct (Nat.eq_0_gt_0_cases (t mod d)) as [exact | inexact]; [exists (t / d); lia |].
    enough (d <= t mod d) by lia. apply least. split; [assumption |].
    exists (t / d * (a + d)). split; [now apply multiples |].
    replace (_ + t mod d) with (t / d * a + t) by lia. auto using multiples.
  Qed.

  Lemma large_members : exists first, forall t, first <= t -> P t.
  Proof.
    destruct consecutive_members as (a & lower & upper). exists (a * a). intros t large.
    destruct (Nat.eq_dec a 0) as [-> | nonzero]; [rewrite <- Nat.mul_1_r; now apply multiples |].
    pose proof (Nat.div_mod_eq t a) as division. pose proof (Nat.mod_upper_bound t a nonzero) as remainder.
    pose proof (Nat.div_le_lower_bound t a a nonzero large) as quotient.
    destruct (Nat.le_exists_sub (t mod a) (t / a)) as (rest & split & _); [lia |].
    replace t with (rest * a + t mod a * (a + 1)) by (rewrite split in division; lia). auto using multiples.
  Qed.
End ClosedUnderSums.

Lemma eventually_for_all {X} (l : list X) (P : X -> nat -> Prop) :
  (forall x, In x l -> exists first, forall t, (first <= t)%nat -> P x t) ->
  exists first, forall t, (first <= t)%nat -> forall x, In x l -> P x t.
Proof.
  induction l as [| y l IH]; simpl; intros each; [now exists O |].
  destruct (each y) as (own & for_y), IH as (others & for_l); auto.
  exists (own + others)%nat. intros t late x [<- | member]; [apply for_y | apply for_l]; (lia || assumption).
Qed.

Section Chain.
  Context {T : Type} (C : chain T).
  Hypothesis valid : is_chain C.
  Notation X := (states C).

  Lemma law_plus s t x z : In x X -> law C (s + t) x z = mean X (law C s x) (fun y => law C t y z).
  Proof.
    revert x. induction s as [| s IH]; intros x member; unfold law in *; simpl.
    - symmetry. now apply (sum_pick X x (fun y => after X (step C) t y z)); [apply valid |].
    - rewrite mean_mixture. now apply mean_ext.
  Qed.

  Lemma paths_join s t x y z : In x X -> In y X -> In z X ->
    0 < law C s x y -> 0 < law C t y z -> 0 < law C (s + t) x z.
  Proof.
    intros in_x in_y in_z first second. rewrite law_plus by assumption.
    apply Rlt_le_trans with (law C s x y * law C t y z); [now apply Rmult_lt_0_compat |].
    apply (mean_ge_term X _ (fun y => law C t y z)); auto using law_is_law.
    intros w in_w. now apply (law_is_law C valid).
  Qed.

  Theorem ergodic_is_primitive : ergodic C -> primitive C.
  Proof.
    intros (connected & no_period).
    destruct (eventually_for_all (list_prod X X) (fun z t => 0 < law C t (fst z) (snd z))) as (first & late).
    - intros (x, y) (in_x & in_y)%in_prod_iff. destruct (connected x y in_x in_y) as (s & path).
      destruct (large_members (fun t => 0 < law C t x x)) as (first & returns).
      + unfold law; simpl. rewrite indicator_yes; [lra | reflexivity].
      + intros. now apply paths_join with x.
      + now apply no_period.
      + exists (first + s)%nat. intros t late. replace t with (t - s + s)%nat by lia.
        apply paths_join with x; try assumption. apply returns. lia.
    - exists first. intros x y in_x in_y. now apply (late first (le_n _) (x, y)), in_prod.
  Qed.

  Theorem primitive_is_ergodic : primitive C -> ergodic C.
  Proof.
    intros (t & pos). split; [intros x y ? ?; exists t; auto |]. intros x in_x d divides.
    apply Nat.divide_1_r, Nat.divide_add_cancel_r with t; apply divides; [auto |].
    destruct (positive_lower_bound X (fun y => law C t y x)) as (c & c_pos & below); [auto |].
    rewrite Nat.add_1_r. apply Rlt_le_trans with (1 := c_pos), mean_at_least; auto using step_is_law.
  Qed.
End Chain.
