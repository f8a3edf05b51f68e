"""The plain loop, whose decoding function has the names in $FUNCTION and $FILE."""

import os
import runpy

from steps import burn

name, file = os.environ["FUNCTION"], os.environ["FILE"]
burn.__code__ = burn.__code__.replace(co_name=name, co_qualname=name, co_filename=file)
runpy.run_module("plain_loop", run_name="__main__")
