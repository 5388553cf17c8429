// The classroom's `api`. It saves a plan for each line `PLAN ACTOR EXERCISE SECONDS`, and prints what happens.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"sync"
	"time"

	bindings "classroom.local/api_bindings"
	"classroom.local/api_bindings/practice"
	"classroom.local/api_bindings/symbolon"
)

var tried sync.Map

func watch(_ context.Context, about symbolon.EventContext, event practice.PlanSaved) error {
	fmt.Println("watched", about.AggregateID, event.StudentID, about.Revision)
	return nil
}

func picky(_ context.Context, about symbolon.EventContext, event practice.PlanSaved) error {
	_, wasTried := tried.LoadOrStore(about.AggregateID, true)
	if about.AggregateID == "doomed" || about.AggregateID == "flaky" && !wasTried {
		panic(event.StudentID)
	}
	fmt.Println("picked", about.AggregateID, about.IdempotencyKey)
	return nil
}

func save(client practice.PracticeClient, plan, actor, exercise string, seconds float64) string {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(seconds*float64(time.Second)))
	defer cancel()
	command, call := practice.SavePlan{StudentID: "secret"}, symbolon.Call{}.To(plan)
	if revision, err := strconv.ParseUint(exercise, 10, 64); err == nil {
		command.Items = []practice.PlanItem{{ExerciseID: "e", ExerciseRevision: revision}}
	}
	if actor != "-" {
		call.Actor = &symbolon.Actor{ID: actor}
	}
	var rejected practice.SavePlanRejected
	var refused *symbolon.Refused
	first, err := client.SavePlan(ctx, call, command)
	switch {
	case errors.As(err, &rejected):
		return fmt.Sprint("rejected ", rejected.Reason == practice.SavePlanRejectionUnknownExercise)
	case errors.As(err, &refused):
		return fmt.Sprint("refused ", refused.Code, " ", refused.Field)
	case errors.Is(err, symbolon.ErrNotSent):
		return "not sent"
	case errors.Is(err, symbolon.ErrOutcomeUnknown):
		return "outcome unknown"
	}
	again, _ := client.SavePlan(ctx, call, command)
	read, _ := client.GetPlan(ctx, call.Call, practice.GetPlan{ID: plan})
	return fmt.Sprint("saved ", first.Version, again.Response.Revision, " ", read.TeacherID)
}

func main() {
	connection, err := bindings.Connect(symbolon.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer connection.Close()
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		var plan, actor, exercise string
		var seconds float64
		for {
			if _, err := fmt.Scanln(&plan, &actor, &exercise, &seconds); err != nil {
				return
			}
			fmt.Println("answer", save(practice.NewPracticeClient(connection), plan, actor, exercise, seconds))
		}
	}()
	saved := practice.PlanSavedEvent
	if err := connection.Serve(ctx, saved.Subscribe("watch", watch), saved.Subscribe("picky", picky)); err != nil {
		log.Fatal(err)
	}
}
