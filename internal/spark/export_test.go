package spark

// Release is the part of Close that the cluster sees.
var Release = (*Session).release
