"""How the collectives read their axis names."""

from ..change import Change, Sign, paths

# fmt: off
ENTRIES = [
    Change("gather-over-a-list", "0.4.36",
           old="`all_gather` and `psum_scatter` took a list of axis names",
           new="they raise an error", advice="pass a tuple",
           restorer="collectives:lists_of_axis_names", sign=Sign.WITH_LIST,
           functions=paths("jax.lax", "all_gather psum_scatter"),
           example="jax.pmap(lambda v: lax.all_gather(v, ['i']), 'i')(m)"),
    Change("collectives-over-a-list", "0.7.0",
           old="the other collectives took a list of axis names",
           new="`all_to_all` and `ppermute` raise an error, as `pmax` and `pmin` do before 0.11.1",
           advice="pass a tuple", restorer="collectives:lists_of_axis_names",
           functions=paths("jax.lax", "all_to_all pswapaxes ppermute pshuffle pmax pmin"),
           example="jax.jit(jax.pmap(lambda v: lax.all_to_all(v, ['i'], 0, 0), 'i'))(m[:, :3])"),
    Change("psum-over-no-axes", "0.6.0",
           old="`psum` over an empty tuple of axis names turned booleans into integers",
           new="it returns them as they are", advice="apply `astype`",
           restorer="collectives:sum_over_no_axes", functions=("jax.lax.psum",),
           example="lax.psum(x > 0, ())"),
    Change("gather-over-no-axes", "0.8.1",
           old="over an empty tuple of axis names, `all_gather` added a dimension of size 1, and "
               "`psum_scatter` removed one",
           new="they return their operand", advice="pass `tiled=True`, and reshape",
           restorer="collectives:gather_over_no_axes",
           functions=paths("jax.lax", "all_gather psum_scatter"),
           example="jax.pmap(lambda v: [lax.all_gather(v, ()), lax.psum_scatter(v[:1], ())])(m)"),
    Change("ppermute-in-mesh-order", "0.11.1",
           old="`ppermute` over several axes counted devices in the order of the mesh's axes",
           new="it refuses any other order, or follows it if that check is turned off",
           advice="name the axes in the mesh's order",
           restorer="collectives:permute_in_mesh_order",
           functions=paths("jax.lax", "ppermute pshuffle"),
           example="on_each_device(lambda v: lax.pshuffle(v, ('b', 'a'), "
                   "[1, 2, 3, 4, 5, 6, 7, 0]))"),
]
