/* SPDX-License-Identifier: LGPL-2.1-or-later */

// varlink-client SOCKET PID: starts, stops and lists a recording through the reference library.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/varlink/go/varlink"
	"github.com/varlink/go/varlink/idl"
)

type object = map[string]interface{}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctx := context.Background()
	connection, err := varlink.NewConnection(ctx, "unix:"+os.Args[1])
	must(err)
	pid, err := strconv.Atoi(os.Args[2])
	must(err)

	description, err := connection.GetInterfaceDescription(ctx, "io.profd.Profiler")
	must(err)
	// This parser is older than capital letters in an interface's name.
	_, err = idl.New(strings.Replace(description, ".Profiler", ".profiler", 1))
	must(err)

	var started struct {
		Recording struct {
			ID      string
			Samples int
		}
	}
	var listed object
	must(connection.Call(ctx, "io.profd.Profiler.Start", object{"pid": pid}, &started))
	for shown := started; shown.Recording.Samples == 0; time.Sleep(20 * time.Millisecond) {
		must(connection.Call(ctx, "io.profd.Profiler.Show", object{"id": started.Recording.ID}, &shown))
	}
	must(connection.Call(ctx, "io.profd.Profiler.Stop", object{"id": started.Recording.ID}, nil))
	must(connection.Call(ctx, "io.profd.Profiler.List", object{}, &listed))
	must(json.NewEncoder(os.Stdout).Encode(listed))
}
