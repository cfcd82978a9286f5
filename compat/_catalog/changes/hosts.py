"""`multihost_utils`."""

from ..change import Change, Sign

_MODULE = "jax.experimental.multihost_utils"
_GATHER = (f"{_MODULE}.process_allgather",)
_BROADCAST = (f"{_MODULE}.broadcast_one_to_all",)
_TO_GLOBAL = (f"{_MODULE}.host_local_array_to_global_array",)

# fmt: off
ENTRIES = [
    Change("allgather-untiled", "0.8.0",
           old="`process_allgather` ignored `tiled=False` for an array that spans processes",
           new="it raises an error", advice="pass `tiled=True`",
           restorer="hosts:allgather_of_global_arrays", module=_MODULE, functions=_GATHER,
           sign=Sign.WITHOUT_WORD, words="tiled="),
    Change("allgather-in-one-process", "0.5.0", since="0.4.3",
           old="in one process, `process_allgather` returned its input's shape",
           new="it adds a leading dimension, unless `tiled=True`",
           advice="pass `tiled=True` where there is one process",
           restorer="hosts:allgather_in_one_process", module=_MODULE, functions=_GATHER,
           sign=Sign.WITHOUT_WORD, words="tiled=",
           example="multihost_utils.process_allgather([m, np.float32(2)])"),
    Change("allgather-through-devices", "0.4.3",
           old="`process_allgather` treated one process like several, and returned a "
               "`GlobalDeviceArray` whole",
           new="in one process it keeps 64-bit dtypes and tiled scalars, and before 0.5.0 it adds "
               "no dimension",
           advice="pass JAX arrays that have a dimension, and `tiled=True` for a global one",
           restorer="hosts:allgather_through_devices", module=_MODULE, functions=_GATHER,
           sign=Sign.CALL,
           example="[multihost_utils.process_allgather([np.ones(2), x[0]], t) "
                   "for t in (False, True)]"),
    Change("broadcast-through-devices", "0.4.31",
           old="`broadcast_one_to_all` gave 32-bit dtypes for 64-bit ones, and integers "
               "for booleans",
           new="in one process it keeps every dtype", advice="apply `astype`",
           restorer="hosts:broadcast_through_devices", module=_MODULE, functions=_BROADCAST,
           sign=Sign.CALL,
           example="multihost_utils.broadcast_one_to_all([np.ones(2), np.ones(2, bool)])"),
    Change("broadcast-widens", "0.4.31", since="0.4.9",
           old="in one process, `broadcast_one_to_all` widened small integers as `sum` does",
           new="it keeps their dtype", advice="apply `astype`",
           restorer="hosts:broadcast_widens_in_one_process", module=_MODULE, functions=_BROADCAST,
           sign=Sign.CALL, example="multihost_utils.broadcast_one_to_all(np.ones(2, 'uint8'))"),
    Change("broadcast-widens-across-processes", "0.6.2", since="0.4.9",
           old="across processes, `broadcast_one_to_all` widened booleans and small integers as "
               "`sum` does",
           new="it keeps their dtype", advice="apply `astype`",
           restorer="hosts:broadcast_widens_across_processes", module=_MODULE,
           functions=_BROADCAST, sign=Sign.CALL),
    Change("host-local-scalars", "0.7.2",
           old="`host_local_array_to_global_array` took Python scalars",
           new="most releases raise an error", advice="apply `np.asarray` first",
           restorer="hosts:any_host_local_input", module=_MODULE, functions=_TO_GLOBAL,
           sign=Sign.WITH_FLOAT,
           example="multihost_utils.host_local_array_to_global_array(3.0, mesh, P())"),
    Change("host-local-pmap-results", "0.8.0",
           old="`host_local_array_to_global_array` took the results of `pmap`",
           new="it raises an error", advice="apply `np.asarray` first",
           restorer="hosts:any_host_local_input", module=_MODULE, functions=_TO_GLOBAL,
           example="multihost_utils.host_local_array_to_global_array("
                   "jax.pmap(abs)(np.arange(8)), mesh, P('a'))"),

    Change("assert-equal-of-doubles", "0.4.31",
           old="in one process, `assert_equal` failed on a 64-bit number that 32 bits cannot hold",
           new="it passes", advice="nothing", why_not="it was a bug"),
    Change("assert-equal-on-all-processes", "0.8.0",
           old="`assert_equal` raised only on the processes that differ from the first",
           new="it raises on all", advice="nothing", why_not="the program fails either way"),
]
