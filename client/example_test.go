package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

func Example() {
	c, err := client.New(os.Getenv("RUNG_URL"), os.Getenv("RUNG_API_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	reply, err := c.Run(context.Background(), api.RunRequest{
		Code:  "import csv\nsum(int(row['units']) for row in csv.DictReader(open('sales.csv')))",
		Files: []api.InputFile{client.File("sales.csv", []byte("city,units\nOslo,3\nLima,4\n"))},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Status, reply.Tier, reply.Results[0]["text/plain"])
	// Output: ok wasm 7
}

func ExamplePin() {
	c, err := client.New(os.Getenv("RUNG_URL"), os.Getenv("RUNG_API_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	_, err = c.Run(context.Background(), api.RunRequest{Language: "bash", Code: "ls"}, client.Pin(api.Wasm))
	fmt.Println(api.CodeOf(err))
	// Output: tier_unsuitable
}
