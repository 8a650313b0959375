// Prints a city's best-selling products, with a query over HTTP.
//
//	go build top_products.go && ./top_products http://localhost:9180 Oslo 9.95
//
// PROMSEL_TOKEN is the token, if the server wants one.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"os"
	"time"
)

const tryAgain = 75

type object = map[string]any

type failure struct {
	Code, Message string
	retryable     bool
}

var client = &http.Client{Timeout: 90 * time.Second}

func query(server string, fields object) ([][]any, *failure) {
	body, err := json.Marshal(fields)
	if err != nil {
		return nil, &failure{"usage", err.Error(), false}
	}
	request, err := http.NewRequest(http.MethodPost, server+"/v1/query", bytes.NewReader(body))
	if err != nil {
		return nil, &failure{"usage", err.Error(), false}
	}
	request.Header.Set("Content-Type", "application/json")
	if token := os.Getenv("PROMSEL_TOKEN"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, &failure{"unavailable", err.Error(), true}
	}
	defer response.Body.Close()

	var reply struct {
		Rows  [][]any
		Error failure
	}
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber() // or each number would be rounded to a float64
	if err := decoder.Decode(&reply); err != nil {
		return nil, &failure{"unavailable", response.Status + ": " + err.Error(), true}
	}
	if status := response.StatusCode; status != http.StatusOK {
		reply.Error.retryable = status == 503 || status == 504
		return nil, &reply.Error
	}
	return reply.Rows, nil
}

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: top_products URL CITY LEAST_AMOUNT")
		os.Exit(2)
	}
	server, city, leastAmount := os.Args[1], os.Args[2], os.Args[3]

	// A condition's values are never parsed as a selector, so they can come from anyone.
	rows, failed := query(server, object{
		"table": "sales",
		"conditions": []object{
			{"column": "city", "op": "=", "values": []string{city}},
			{"column": "amount", "op": ">=", "values": []string{leastAmount}},
		},
		"metrics":  []string{"count", "sum(amount)"},
		"group_by": []string{"product"},
		"order_by": []string{"-sum(amount)"},
		"limit":    10,
	})
	if failed != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", failed.Code, failed.Message)
		if failed.retryable {
			os.Exit(tryAgain)
		}
		os.Exit(1)
	}

	total := new(big.Rat)
	for _, row := range rows {
		product, count, amount := row[0], row[1], row[2].(json.Number)
		if product == nil {
			product = "(none)"
		}
		fmt.Printf("%v\t%v\t%v\n", product, count, amount)
		exact, _ := new(big.Rat).SetString(amount.String())
		total.Add(total, exact)
	}
	fmt.Printf("total\t%s\n", total.FloatString(2))
}
