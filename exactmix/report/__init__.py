"""Pages, figures and LaTeX: the verification report, the page about one model, and pictures of chains."""
