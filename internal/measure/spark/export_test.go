package spark

// Release is the part of Close that the cluster sees.
var Release = (*Session).release

// Heartbeat can be made quicker than a test cluster's timeout.
var Heartbeat = &heartbeat

// PageBytes and MostKeyBytes can be made smaller than a test's tables.
var PageBytes, MostKeyBytes = &pageBytes, &mostKeyBytes
