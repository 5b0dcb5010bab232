# For the config of your own LearnedMethod to include, as _fit@METHOD.fit.
defaults:
  - /from_class/Schedule@_here_
