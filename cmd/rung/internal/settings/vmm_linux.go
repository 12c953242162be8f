package settings

import "github.com/rung/rung/microvm"

func checkVMM(name string) error { return microvm.Options{VMM: name}.Validate() }
