# Writes moderated_t.csv: synthetic log values of 3 and 4 samples, with limma's t and p.
library(limma)
set.seed(1)
means <- runif(80, 2, 10)
values <- round(means + matrix(rnorm(80 * 7), 80) * exp(rnorm(80, -means / 8, 0.4)), 3)
colnames(values) <- c(paste0("a", 1:3), paste0("b", 1:4))
fit <- eBayes(lmFit(values, cbind(1, rep(0:1, 3:4))), trend = TRUE)
write.csv(cbind(values, t = fit$t[, 2], p = fit$p.value[, 2]), "moderated_t.csv", row.names = FALSE)
