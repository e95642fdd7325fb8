apiVersion: v2
name: dragoman
description: A translation service for search
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
