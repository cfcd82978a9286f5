"""The five maps, and what they are made of. Each folder imports only those after it here.

`maps` has the maps and the code generator for their ports, `arrays` the removed array types,
`named` the functions of named axes, `lowering` the rewriting of a body, and `resources` the meshes.
"""
