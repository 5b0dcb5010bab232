"""Hydra's configs, as a package, so that an installed fsldep finds them as `fsldep.conf`.

A line such as `- /from_class/SkipGram@_here_` in these files stands for all the settings of that
class, with the defaults in its signature. `python train.py --cfg job` prints them.
"""

from fsldep.runtime.settings import register_defaults

register_defaults()
