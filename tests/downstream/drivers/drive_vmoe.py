"""V-MoE's own tests of its mixture-of-experts layers."""

import sys

from support import CHECKOUT, run_pytest

sys.path.insert(0, str(CHECKOUT))
run_pytest("vmoe/moe_test.py", expected_passes=38)
