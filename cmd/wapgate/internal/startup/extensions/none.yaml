# Substrait's loader wants a folder of definitions. This one defines nothing.
urn: extension:wapgate:none
