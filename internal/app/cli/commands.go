package cli

import "github.com/spf13/cobra"

// addCommands gives the root its public commands, in the groups that its help shows.
func addCommands(root *cobra.Command) {
	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = id
			root.AddCommand(cmd)
		}
	}
	group("run", "Start and end agents:",
		runCommand(),
		spawnCommand(),
		stopCommand(),
		restartCommand(),
		removeCommand(),
		shutdownCommand(),
	)
	group("team", "Teams and recipes:",
		initCommand(),
		upCommand(),
		downCommand(),
		recipeCommand(),
	)
	group("use", "Work with an agent:",
		statusCommand(),
		topCommand(),
		readCommand(),
		attachCommand(),
		sendCommand(),
		keysCommand(),
		waitCommand(),
		wakeCommand(),
		controlCommand(),
	)
	group("evidence", "Evidence:",
		receiptCommand(),
		reportCommand(),
		eventsCommand(),
		replayCommand(),
		metricsCommand(),
		inspectCommand(),
		exportCommand(),
		verifyCommand(),
		keyCommand(),
	)
	group("know", "What agents know:",
		memoryCommand(),
		groundCommand(),
		handoffCommand(),
	)
	group("tools", "Tools for agents:",
		mcpCommand(),
		toolCommand(),
		lockCommand(),
	)
	group("hub", "The hub:",
		participantCommand(),
		ownerCommand(),
		hubCommand(),
	)
	group("setup", "Set-up:",
		doctorCommand(),
		policyCommand(),
		serviceCommand(),
		storeCommand(),
		notifyCommand(),
		demoCommand(),
		versionCommand(),
	)
}
