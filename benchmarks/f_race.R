# Runs irace's F-race on recorded results, as one race of all set-ups without any new ones.
# Usage: Rscript f_race.R RESULTS.csv SEEDS. Each row is a race's number and a set-up's results.
# It prints a line for each set-up: the race, the seeds that it got, and its place (0 if dropped).
suppressMessages(library(irace))
arguments <- commandArgs(trailingOnly = TRUE)
table <- as.matrix(read.csv(arguments[1], header = FALSE))
seeds <- as.integer(arguments[2])

for (race in unique(table[, 1])) {
  results <- table[table[, 1] == race, -1]
  set_ups <- nrow(results)
  used <- integer(set_ups)
  writeLines(c("set_up", seq_len(set_ups)), listed <- tempfile())
  scenario <- list(
    parameters = parametersNew(param_cat("set_up", values = as.character(seq_len(set_ups)))),
    configurationsFile = listed,
    targetRunner = function(experiment, scenario) {
      set_up <- as.integer(experiment$configuration$set_up)
      used[set_up] <<- used[set_up] + 1L
      list(cost = results[set_up, as.integer(experiment$instance)])
    },
    instances = seq_len(seeds), sampleInstances = FALSE, deterministic = TRUE,
    nbIterations = 1, nbConfigurations = set_ups, maxExperiments = set_ups * seeds,
    minNbSurvival = 1, elitist = FALSE, postselection = FALSE,
    seed = 1, logFile = "", quiet = TRUE
  )
  invisible(capture.output(best <- suppressWarnings(irace(scenario))))
  places <- ifelse(used == max(used), 2L, 0L)
  places[as.integer(best$set_up[1])] <- 1L
  cat(paste(race, used, places), sep = "\n")
}
