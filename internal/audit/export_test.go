package audit

// OpenOn is Open on a disk that a test controls.
var OpenOn = open

// Retire applies the retention now.
var Retire = (*Log).retire
