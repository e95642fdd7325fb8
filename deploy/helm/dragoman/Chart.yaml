apiVersion: v2
name: dragoman
description: A translation service for search
version: 0.4.0
appVersion: 0.4.0
kubeVersion: ">=1.27.0-0"
