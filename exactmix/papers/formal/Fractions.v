(** Real numbers do not compute, but fractions do. The tactic [mirror_step] follows a real term or a
    proposition, and builds a program on fractions together with the proof that it has the same value. *)
From Coq Require Export QArith.
From Coq Require Import Qreals.
From Formal Require Export Numbers.
Open Scope R_scope.

Variant fraction (x : R) (q : Q) : Prop := Fraction (value : x = Q2R q).
Variant decides (P : Prop) (b : bool) : Prop := Decides (agree : P <-> b = true).

(** * States that can be compared *)

Class Comparable (X : Type) := same : forall x y : X, {x = y} + {x <> y}.
#[global] Instance same_bool : Comparable bool := Bool.bool_dec.
#[global] Instance same_nat : Comparable nat := Nat.eq_dec.
#[global] Instance same_layer : Comparable layer := list_eq_dec Nat.eq_dec.
#[global] Instance same_pair {X Y} `{Comparable X} `{Comparable Y} : Comparable (X * Y).
Proof. intros x y. decide equality. Defined.

(** The function f, with its values on l worked out once. *)
Fixpoint tabulate {X Y} `{Comparable X} (l : list X) (f : X -> Y) : X -> Y :=
  match l with
  | [] => f
  | x :: rest => let y := f x in let others := tabulate rest f in fun z => if same z x then y else others z
  end.

Lemma tabulate_same {X Y} `{Comparable X} (l : list X) (f : X -> Y) x : tabulate l f x = f x.
Proof. induction l as [| y l IH]; simpl; [| destruct (same x y)]; congruence. Qed.

(** * Arithmetic *)

Definition qmax (a b : Q) := if Qle_bool a b then b else a.
Definition qmin (a b : Q) := if Qle_bool a b then a else b.
Definition qabs (a : Q) := qmax a (- a).
Definition qsum {X} (l : list X) (f : X -> Q) := fold_right (fun x s => Qred (f x + s)) 0%Q l.
Definition qproduct {X} (l : list X) (f : X -> Q) := fold_right (fun x s => f x * s)%Q 1%Q l.
Definition qlargest {X} (least : Q) (l : list X) (f : X -> Q) := fold_right (fun x s => qmax (f x) s) least l.
Definition qleast (l : list Q) := match l with [] => 0%Q | a :: rest => fold_right qmin a rest end.
Definition qindicator (b : bool) := if b then 1%Q else 0%Q.

Lemma fraction_Q2R a : fraction (Q2R a) a.
Proof. now split. Qed.

Lemma fraction_whole z : fraction (IZR z) (inject_Z z).
Proof. split. unfold Q2R; simpl. field. Qed.

Lemma qle_cases a b : Qle_bool a b = true /\ Q2R a <= Q2R b \/ Qle_bool a b = false /\ Q2R b < Q2R a.
Proof.
  destruct (Qle_bool a b) eqn:test; [left | right]; split; try reflexivity.
  - now apply Qle_Rle, Qle_bool_iff.
  - apply Qlt_Rlt, Qnot_le_lt. rewrite <- Qle_bool_iff. congruence.
Qed.

Section Operations.
  Variables (x y : R) (a b : Q).
  Hypotheses (first : fraction x a) (second : fraction y b).

  Lemma fraction_reduced : fraction x (Qred a).
  Proof. destruct first as [->]. split. symmetry. apply Qeq_eqR, Qred_correct. Qed.

  Lemma fraction_plus : fraction (x + y) (a + b).
  Proof. destruct first as [->], second as [->]. split. now rewrite Q2R_plus. Qed.

  Lemma fraction_minus : fraction (x - y) (a - b).
  Proof. destruct first as [->], second as [->]. split. now rewrite Q2R_minus. Qed.

  Lemma fraction_times : fraction (x * y) (a * b).
  Proof. destruct first as [->], second as [->]. split. now rewrite Q2R_mult. Qed.

  Lemma fraction_over : fraction (x / y) (a / b).
  Proof.
    destruct first as [->], second as [->]. split. destruct (Qeq_dec b 0) as [zero | nonzero].
    - rewrite (Qeq_eqR (a / b) (a * 0)), Q2R_mult, (Qeq_eqR _ _ zero) by now rewrite zero.
      rewrite RMicromega.Q2R_0. unfold Rdiv. now rewrite Rinv_0.
    - now rewrite Q2R_div.
  Qed.

  Lemma fraction_max : fraction (Rmax x y) (qmax a b).
  Proof.
    destruct first as [->], second as [->]. split. unfold qmax.
    destruct (qle_cases a b) as [(-> & ?) | (-> & ?)]; by_cases.
  Qed.

  Lemma fraction_min : fraction (Rmin x y) (qmin a b).
  Proof.
    destruct first as [->], second as [->]. split. unfold qmin.
    destruct (qle_cases a b) as [(-> & ?) | (-> & ?)]; by_cases.
  Qed.

  Lemma decides_le : decides (x <= y) (Qle_bool a b).
  Proof. destruct first as [->], second as [->]. split. rewrite Qle_bool_iff. split; auto using Qle_Rle, Rle_Qle. Qed.

  Lemma decides_lt : decides (x < y) (negb (Qle_bool b a)).
  Proof.
    destruct first as [->], second as [->]. split.
    destruct (qle_cases b a) as [(-> & ?) | (-> & ?)]; split; simpl; (easy || lra).
  Qed.

  Lemma decides_equal : decides (x = y) (Qeq_bool a b).
  Proof. destruct first as [->], second as [->]. split. rewrite Qeq_bool_iff. split; auto using Qeq_eqR, eqR_Qeq. Qed.
End Operations.

Lemma fraction_abs x a : fraction x a -> fraction (Rabs x) (qabs a).
Proof.
  intros [->]. replace (Rabs (Q2R a)) with (Rmax (Q2R a) (Q2R (- a))) by (rewrite Q2R_opp; by_cases).
  apply fraction_max; apply fraction_Q2R.
Qed.

Lemma fraction_sum {X} (l : list X) f g : (forall x, fraction (f x) (g x)) -> fraction (sum l f) (qsum l g).
Proof. intros terms. induction l; [apply fraction_whole | now apply fraction_reduced, fraction_plus]. Qed.

Lemma fraction_largest {X} (l : list X) f g :
  (forall x, fraction (f x) (g x)) -> fraction (largest l f) (qlargest 0 l g).
Proof. intros terms. induction l; [apply fraction_whole | now apply fraction_max]. Qed.

Lemma fraction_indicator P b : decides P b -> fraction (indicator P) (qindicator b).
Proof.
  intros [agree]. destruct b; [rewrite indicator_yes | rewrite indicator_no];
    try apply fraction_whole; now rewrite agree.
Qed.

Lemma qleast_spec a l : In (qleast (a :: l)) (a :: l) /\ forall b, In b (a :: l) -> Q2R (qleast (a :: l)) <= Q2R b.
Proof.
  simpl. induction l as [| c l (member & least)]; simpl; [split; [auto | intros b [-> | []]; lra] |].
  set (rest := fold_right qmin a l) in *. unfold qmin.
  destruct (qle_cases c rest) as [(-> & ?) | (-> & ?)]; (split; [tauto |]);
    intros b [? | [<- | ?]]; try lra; assert (Q2R rest <= Q2R b) by auto; lra.
Qed.

Lemma fraction_inf (E : R -> Prop) l : (forall r, E r <-> exists a, In a l /\ r = Q2R a) -> fraction (inf E) (qleast l).
Proof.
  intros listed. destruct l as [| a l].
  - rewrite inf_empty; [apply fraction_whole |]. now intros r (a & [] & _)%listed.
  - split. destruct (qleast_spec a l) as (member & least).
    apply inf_attained; [apply listed; eauto |]. intros r (b & ? & ->)%listed. auto.
Qed.

(** * Exponentials of sums of logarithms *)

(** The logarithm of a positive fraction, which [as_positive] leaves as it is. *)
Definition as_positive (a : Q) := Zpos (Z.to_pos (Qnum a)) # Qden a.
Definition log_of (a : Q) := ln (Q2R (as_positive a)).

Lemma fraction_exp_log a : fraction (exp (log_of a)) (as_positive a).
Proof. split. apply exp_ln, Rdiv_lt_0_compat; now apply IZR_lt. Qed.

Lemma fraction_exp_0 : fraction (exp 0) 1.
Proof. rewrite exp_0. apply fraction_whole. Qed.

Section Exponentials.
  Variables (x y : R) (a b : Q).
  Hypotheses (first : fraction (exp x) a) (second : fraction (exp y) b).

  Lemma fraction_exp_plus : fraction (exp (x + y)) (a * b).
  Proof. rewrite exp_plus. now apply fraction_times. Qed.

  Lemma fraction_exp_minus : fraction (exp (x - y)) (a / b).
  Proof. unfold Rminus. rewrite exp_plus, exp_Ropp. now apply fraction_over. Qed.

  Lemma fraction_exp_max : fraction (exp (Rmax x y)) (qmax a b).
  Proof.
    replace (exp (Rmax x y)) with (Rmax (exp x) (exp y)); [now apply fraction_max |].
    destruct (Rle_or_lt x y); [rewrite !Rmax_right | rewrite !Rmax_left]; auto using exp_le, Rlt_le.
  Qed.

  Lemma fraction_exp_indicator P test : decides P test -> fraction (exp (indicator P * x)) (if test then a else 1).
  Proof.
    intros [agree]. destruct test.
    - now rewrite indicator_yes, Rmult_1_l by now apply agree.
    - rewrite indicator_no, Rmult_0_l by now rewrite agree. apply fraction_exp_0.
  Qed.
End Exponentials.

Lemma fraction_exp_abs x a : fraction (exp x) a -> fraction (exp (Rabs x)) (qmax a (1 / a)).
Proof.
  replace (Rabs x) with (Rmax x (0 - x)) by by_cases.
  auto using fraction_exp_max, fraction_exp_minus, fraction_exp_0.
Qed.

Lemma fraction_exp_sum {X} (l : list X) f g :
  (forall x, fraction (exp (f x)) (g x)) -> fraction (exp (sum l f)) (qproduct l g).
Proof. intros terms. induction l; [apply fraction_exp_0 | now apply fraction_exp_plus]. Qed.

Lemma fraction_exp_largest {X} (l : list X) f g :
  (forall x, fraction (exp (f x)) (g x)) -> fraction (exp (largest l f)) (qlargest 1 l g).
Proof. intros terms. induction l; [apply fraction_exp_0 | now apply fraction_exp_max]. Qed.

Lemma fraction_exp_times k x a : fraction (exp x) a -> fraction (exp (INR k * x)) (qproduct (range k) (fun _ => a)).
Proof. intros base. rewrite <- sum_range_const. now apply fraction_exp_sum. Qed.

(** * Tables and cases. [F] is [exp] or the identity. *)

Section Cases.
  Variable F : R -> R.

  Lemma fraction_entry {X} (l : list X) f g s default : fraction (F 0) default ->
    (forall x, fraction (F (f x)) (g x)) -> fraction (F (nth s (map f l) 0)) (nth s (map g l) default).
  Proof. intros outside entries. revert s. induction l; intros [| s]; simpl; auto. Qed.

  Lemma fraction_if (test : bool) x y a b :
    fraction (F x) a -> fraction (F y) b -> fraction (F (if test then x else y)) (if test then a else b).
  Proof. now destruct test. Qed.

  Lemma fraction_successor k x f a g : fraction (F x) a -> (forall l, fraction (F (f l)) (g l)) ->
    fraction (F match k with O => x | S l => f l end) match k with O => a | S l => g l end.
  Proof. now destruct k. Qed.

  Lemma fraction_pair {X Y} (z : X * Y) f (i : nat) a :
    fraction (F (f (fst z) (snd z) i)) a -> fraction (F ((let (x, y) := z in f x y) i)) a.
  Proof. now destruct z. Qed.
End Cases.

(** * Propositions *)

Lemma decides_same {X} `{Comparable X} (x y : X) : decides (x = y) (if same x y then true else false).
Proof. split. now destruct (same x y). Qed.

Lemma decides_member {X} `{Comparable X} (x : X) l : decides (In x l) (if in_dec same x l then true else false).
Proof. split. now destruct in_dec. Qed.

Lemma decides_not P b : decides P b -> decides (~ P) (negb b).
Proof. intros [agree]. split. rewrite agree. now destruct b. Qed.

Lemma decides_and P P' b b' : decides P b -> decides P' b' -> decides (P /\ P') (b && b').
Proof. intros [agree] [agree']. split. now rewrite Bool.andb_true_iff, agree, agree'. Qed.

Lemma decides_implies (P P' : Prop) b b' : decides P b -> decides P' b' -> decides (P -> P') (implb b b').
Proof. intros [agree] [agree']. split. rewrite agree, agree'. destruct b, b'; simpl; intuition. Qed.

Lemma decides_all {X} (l : list X) (P : X -> Prop) b :
  (forall x, decides (P x) (b x)) -> decides (forall x, In x l -> P x) (forallb b l).
Proof. intros each. split. rewrite forallb_forall. split; intros all x member; apply (each x); auto. Qed.

Lemma decides_all2 {X} (l : list X) (P : X -> X -> Prop) b :
  decides (forall x, In x l -> forall y, In y l -> P x y) b -> decides (forall x y, In x l -> In y l -> P x y) b.
Proof. intros [agree]. split. rewrite <- agree. split; auto. Qed.

Definition distinct {X} `{Comparable X} (l : list X) := if list_eq_dec same (nodup same l) l then true else false.

Lemma decides_distinct {X} `{Comparable X} (l : list X) : decides (NoDup l) (distinct l).
Proof.
  split. unfold distinct. destruct list_eq_dec as [<- | changed]; split; try easy.
  - intros _. apply NoDup_nodup.
  - intros no_repeats. now elim changed; apply nodup_fixed_point.
Qed.

Lemma fraction_least_of {X} (E : R -> Prop) (l : list X) test g (P : X -> Prop) f :
  (forall x, decides (P x) (test x)) -> (forall x, fraction (f x) (g x)) ->
  (forall r, E r <-> exists x, In x l /\ P x /\ r = f x) -> fraction (inf E) (qleast (map g (filter test l))).
Proof.
  intros tests terms listed. apply fraction_inf. intros r. rewrite listed. split.
  - intros (x & member & passes%(tests x) & ->). exists (g x). split; [now apply in_map, filter_In | apply terms].
  - intros (a & (x & <- & (member & passes%(tests x))%filter_In)%in_map_iff & ->).
    exists x. destruct (terms x). auto.
Qed.

Lemma decided P b : decides P b -> b = true -> P.
Proof. intros [agree]. apply agree. Qed.

(** Work out a table of f first, and let the rest of the program look its values up. *)
Definition with_table {X} `{Comparable X} (xs ys : list X) (f : X -> X -> Q) (rest : (X -> X -> Q) -> bool) :=
  rest (tabulate xs (fun x => tabulate ys (fun y => Qred (f x y)))).

Lemma decides_with_table {X} `{Comparable X} (xs ys : list X) f g P rest :
  (forall x y, fraction (f x y) (g x y)) ->
  (forall table, (forall x y, fraction (f x y) (table x y)) -> decides P (rest table)) ->
  decides P (with_table xs ys g rest).
Proof. intros entries later. apply later. intros x y. rewrite !tabulate_same. now apply fraction_reduced. Qed.

(** * One step of the mirror. Where no rule fits, it unfolds a definition. *)

Ltac mirror_cases F x otherwise :=
  lazymatch x with
  | nth _ (map _ _) 0 => eapply (fraction_entry F)
  | match ?k with O => ?first | S l => @?f l end => eapply (fraction_successor F k first f)
  | match ?z with (u, v) => @?f u v end ?i => eapply (fraction_pair F z f i)
  | match _ with true => _ | false => _ end => eapply (fraction_if F)
  | _ => otherwise tt
  end.

Ltac mirror_exponential x :=
  lazymatch x with
  | 0 => apply fraction_exp_0
  | log_of _ => apply fraction_exp_log
  | _ + _ => eapply fraction_exp_plus
  | _ - _ => eapply fraction_exp_minus
  | Rabs _ => eapply fraction_exp_abs
  | Rmax _ _ => eapply fraction_exp_max
  | sum _ _ => eapply fraction_exp_sum
  | largest _ _ => eapply fraction_exp_largest
  | indicator _ * _ => eapply fraction_exp_indicator
  | INR _ * _ => eapply fraction_exp_times
  | ?y * INR ?k => rewrite (Rmult_comm y (INR k))
  | _ * _ => progress unfold deep_unit, bit
  | - ?y => rewrite <- (Rminus_0_l y)
  | _ => mirror_cases exp x ltac:(fun _ => let unfolded := eval red in x in change (exp x) with (exp unfolded))
  end.

Ltac mirror_number x :=
  lazymatch x with
  | IZR _ => apply fraction_whole
  | INR _ => rewrite INR_IZR_INZ
  | Q2R _ => apply fraction_Q2R
  | _ + _ => eapply fraction_plus
  | _ - _ => eapply fraction_minus
  | _ * _ => eapply fraction_times
  | _ / _ => eapply fraction_reduced, fraction_over
  | Rabs _ => eapply fraction_abs
  | Rmax _ _ => eapply fraction_max
  | Rmin _ _ => eapply fraction_min
  | sum _ _ => eapply fraction_sum
  | largest _ _ => eapply fraction_largest
  | indicator _ => eapply fraction_indicator
  | exp ?y => mirror_exponential y
  | _ => mirror_cases (fun r : R => r) x ltac:(fun _ =>
      let unfolded := eval red in x in lazymatch goal with |- fraction _ ?a => change (fraction unfolded a) end)
  end.

Ltac mirror_proposition P :=
  lazymatch P with
  | _ <= _ => eapply decides_le
  | _ < _ => eapply decides_lt
  | @eq R _ _ => eapply decides_equal
  | _ = _ => apply decides_same
  | In _ _ => apply decides_member
  | NoDup _ => apply decides_distinct
  | ~ _ => eapply decides_not
  | _ /\ _ => eapply decides_and
  | forall _, In _ _ -> _ => eapply decides_all
  | forall _ _, In _ _ -> In _ _ -> _ => eapply decides_all2
  | _ -> _ => eapply decides_implies
  | _ => let unfolded := eval red in P in lazymatch goal with |- decides _ ?b => change (decides unfolded b) end
  end.

Ltac mirror_step :=
  intros; cbv beta;
  lazymatch goal with
  | known : forall x y, fraction (?f x y) _ |- fraction (?f _ _) _ => apply known
  | |- fraction ?x _ => mirror_number x
  | |- decides ?P _ => mirror_proposition P
  end.
