import pytest

pytest.register_assert_rewrite("tests.rig.hardware.panel_contract")
