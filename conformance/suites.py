"""Which of JAX's test methods count, and which are expected to fail.

Methods are named `Class.method`, after the class that defines them; patterns are fnmatch's.
"""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class Suite:
    name: str
    file: str
    #: How many methods count. Checked, so that a checkout of another tag is noticed.
    size: int
    included: str
    #: Patterns of methods that need more than the public API, under the reason.
    left_out: dict[str, str] = field(default_factory=dict)
    expected_failures: dict[str, str] = field(default_factory=dict)

    def includes(self, method):
        return _matches(method, self.included)

    def counts(self, method):
        return self.includes(method) and not _matches(method, " ".join(self.left_out.values()))


def _matches(method, patterns):
    return any(fnmatchcase(method, pattern) for pattern in patterns.split())


XMAP = Suite(
    "xmap",
    "tests/xmap_test.py",
    size=92,
    included="*",
    left_out={
        "needs the array types of that release": "XMapGDATest.* XMapArrayTest.*",
        "reads sharding internals or compiler text": (
            "*.testOneLogicalTwoMeshAxesSharding *.testNestedMesh *.testNestedMeshSPMD"
        ),
        "uses a private function or primitive": (
            "NewPrimitiveTest.* *.testVarianceScaling *.testNestedMap"
        ),
    },
    expected_failures={
        "XMapTest.testAutodiffBroadcast": (
            "asserts that second-order reverse gradients are wrong, and ours are right"
        ),
        "XMapTest.testBufferDonationNamedShape": (
            "asserts that a donated input is deleted although no result has its global shape; "
            "today's jit leaves it alive"
        ),
    },
)

SOFT_PMAP = Suite(
    "soft_pmap",
    "tests/pmap_test.py",
    size=9,
    included="PythonPmapTest.*SoftPmap*",
    left_out={"reads a private attribute": "*.testSoftPmapDevicePersistence"},
)

PJIT = Suite(
    "pjit",
    "tests/pjit_test.py",
    size=43,
    included="PJitTest.* PJitErrorTest.* GDAPjitTest.*",
    left_out={
        "needs the array types of that release": (
            "GDAPjitTest.* *.testDeviceBufferAval *.testBasic[12]D* *.testTwoMeshAxisSharding "
            "*.testUnevenShardingConstraint *.testVMap"
        ),
        "reads compiler text, jaxprs or lowering rules": (
            "*.testShardingConstraint* *.testVMapShardingConstraint* *.testEvalJaxpr "
            "*.testShardingInXMap"
        ),
        "uses infeed or outfeed, which JAX has removed": "*.testInfeed *.testOutfeed",
        "uses a private function or attribute": (
            "*.testWithCustomPRNGKey *.test_local_sharded_key_array_sda *.testLowerCompile "
            "*.testRankTooLowConstraint"
        ),
    },
    expected_failures={
        "PJitTest.testJitOfPjitDisallowed": (
            "asserts that pjit inside jit raises, which later releases allowed"
        ),
        "PJitErrorTest.testEmptyMesh": (
            "asserts that None specs without a mesh raise, which 0.4.13 allowed"
        ),
    },
)

SUITES = {suite.name: suite for suite in (XMAP, SOFT_PMAP, PJIT)}
