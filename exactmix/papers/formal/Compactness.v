(** Bolzano and Weierstrass's theorem for functions on a finite list: if a problem can be solved to within
    every e > 0 by bounded functions, it can be solved exactly. *)
From Coq Require Import Classical.
From Formal Require Export Numbers.

Lemma le_up_to_any x y L : (forall e, 0 < e -> x <= y + L * e) -> x <= y.
Proof.
  intros close. apply Rnot_lt_le; intros above. set (e := x - y). assert (0 < e) by (unfold e; lra).
  pose proof (Rle_abs L). pose proof (Rabs_pos L).
  assert (small : 0 < e / (Rabs L + 1)) by (apply Rdiv_lt_0_compat; lra).
  assert (e / (Rabs L + 1) * (Rabs L + 1) = e) by (field; lra). specialize (close _ small). unfold e in *. nra.
Qed.

Section Limits.
  Context {X : Type}.
  Implicit Types (l : list X) (f g : X -> R) (F G : (X -> R) -> R) (good : R -> (X -> R) -> Prop).

  (** [good e] is the set of the solutions to within e. *)
  Definition nested good :=
    (forall e, 0 < e -> exists g, good e g) /\ forall e e' g, e <= e' -> good e g -> good e' g.
  Definition near l e f g := forall x, In x l -> Rabs (f x - g x) <= e.

  (** The values at x gather at their upper limit. *)
  Lemma one_value_settles good x B : nested good -> (forall e g, good e g -> Rabs (g x) <= B) ->
    exists r, nested (fun e g => good e g /\ Rabs (g x - r) <= e).
  Proof.
    intros (some & looser) bounded.
    set (reached r := forall e, 0 < e -> exists g, good e g /\ r <= g x).
    assert (top : forall r, reached r -> r <= B).
    { intros r reach. destruct (reach 1 Rlt_0_1) as (g & size%bounded & ?). pose proof (Rle_abs (g x)). lra. }
    assert (bottom : reached (- B)).
    { intros e (g & member)%some. exists g. split; [assumption |]. generalize (bounded e g member). by_cases. }
    exists (sup reached). split; [| intros e e' g ? (? & ?); split; [eauto | lra]]. intros e pos.
    assert (exists r, reached r /\ sup reached - e < r) as (r & reach & high).
    { apply NNPP. intros none. enough (sup reached <= sup reached - e) by lra.
      apply sup_le; [eauto |]. intros r reach. apply Rnot_lt_le. eauto. }
    apply NNPP. intros none. enough (sup reached + e <= sup reached) by lra.
    apply (sup_ge _ _ B top). intros e' pos'.
    destruct (reach (Rmin e e')) as (g & member & above); [now apply Rmin_pos |].
    exists g. split; [eauto using Rmin_r |]. apply Rnot_lt_le. intros below. apply none. exists g.
    split; [eauto using Rmin_l | by_cases].
  Qed.

  Lemma cluster_point l good :
    nested good -> (forall x, In x l -> exists B, forall e g, good e g -> Rabs (g x) <= B) ->
    exists f, forall e, 0 < e -> exists g, good e g /\ near l e f g.
  Proof.
    revert good. induction l as [| x l IH]; intros good nest bounded.
    - exists (fun _ => 0). intros e (g & member)%nest. now exists g.
    - destruct (bounded x (in_eq _ _)) as (B & size), (one_value_settles good x B nest size) as (r & settled).
      destruct (IH _ settled) as (f & limit).
      { intros y member. destruct (bounded y (in_cons _ _ _ member)) as (B' & size').
        exists B'. intros e g (? & _). eauto. }
      exists (fun y => if decide (x = y) then r else f y). intros e (g & (member & at_x) & elsewhere)%limit.
      exists g. split; [assumption |]. intros y inside.
      destruct (decide (x = y)) as [<- |]; [now rewrite Rabs_minus_sym | now destruct inside; auto].
  Qed.

  (** F is Lipschitz in the values on l. *)
  Definition steady l F := exists L, forall e f g, near l e f g -> Rabs (F f - F g) <= L * e.

  Lemma steady_value l x : In x l -> steady l (fun f => f x).
  Proof. exists 1. intros e f g close. rewrite Rmult_1_l. auto. Qed.

  Lemma steady_const l c : steady l (fun _ => c).
  Proof. exists 0. intros. by_cases. Qed.

  Lemma steady_plus l F G : steady l F -> steady l G -> steady l (fun f => F f + G f).
  Proof.
    intros (L & first) (L' & second). exists (L + L'). intros e f g close.
    generalize (first e f g close) (second e f g close). by_cases.
  Qed.

  Lemma steady_opp l F : steady l F -> steady l (fun f => - F f).
  Proof. intros (L & slow). exists L. intros e f g close. generalize (slow e f g close). by_cases. Qed.

  Lemma steady_abs l F : steady l F -> steady l (fun f => Rabs (F f)).
  Proof. intros (L & slow). exists L. intros e f g close. eapply Rle_trans; [apply Rabs_triang_inv2 | auto]. Qed.

  Lemma steady_scale l c F : steady l F -> steady l (fun f => c * F f).
  Proof.
    intros (L & slow). exists (Rabs c * L). intros e f g close.
    rewrite <- Rmult_minus_distr_l, Rabs_mult, Rmult_assoc. auto using Rmult_le_compat_l, Rabs_pos.
  Qed.

  Lemma steady_sum {Y} l (k : list Y) (F : Y -> (X -> R) -> R) :
    (forall y, In y k -> steady l (F y)) -> steady l (fun f => sum k (fun y => F y f)).
  Proof. induction k; simpl; intros terms; [apply steady_const | apply steady_plus; auto]. Qed.

  (** Some f meets exactly every inequality and equation that the solutions meet to within e. *)
  Theorem exact_solution l good : nested good ->
    (forall x, In x l -> exists B, forall e g, good e g -> Rabs (g x) <= B) ->
    exists f,
      (forall F r, steady l F -> (forall e g, 0 < e -> good e g -> F g <= r + e) -> F f <= r)
      /\ forall F r, steady l F -> (forall e g, 0 < e -> good e g -> Rabs (F g - r) <= e) -> F f = r.
  Proof.
    intros nest bounded. destruct (cluster_point l good nest bounded) as (f & limit). exists f.
    assert (closed : forall F r, steady l F -> (forall e g, 0 < e -> good e g -> F g <= r + e) -> F f <= r).
    { intros F r (L & slow) nearly. apply (le_up_to_any _ _ (L + 1)). intros e pos.
      destruct (limit e pos) as (g & member & close).
      generalize (slow e f g close) (nearly e g pos member). by_cases. }
    split; [assumption |]. intros F r slow nearly.
    enough (Rabs (F f - r) <= 0) as zero by (revert zero; by_cases).
    apply (closed (fun f => Rabs (F f - r))); [apply steady_abs, steady_plus, steady_const; assumption |].
    intros. rewrite Rplus_0_l. auto.
  Qed.
End Limits.
